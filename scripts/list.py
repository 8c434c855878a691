"""`jc-envs list`."""

from jc_envs._util.terminal import echo, print_table

ENVS = {
    "JointCore-v0": "nine families of rules whose records matter only together",
    "HiddenRule-v0": "a rule that must be learned from earlier episodes",
    "ALFWorld-v0": "household tasks; needs `jc-envs data download alfworld`",
    "WebShop-v0": "shopping; needs the webshop extra and `jc-envs data download webshop`",
    "ScienceWorld-v0": "science experiments; needs the scienceworld extra",
    "LoCoMo-v0": "questions on long conversations; needs `jc-envs data download locomo`",
    "HotpotQA-v0": "two-hop questions; needs `jc-envs data download hotpotqa`",
    "MuSiQue-v0": "two- to four-hop questions; needs `jc-envs data download musique`",
    "TwoWiki-v0": "multi-hop questions from templates; needs `jc-envs data download 2wiki`",
    "FactConsolidation-v0": (
        "facts that overrule earlier ones; needs the evidence extra and "
        "`jc-envs data download factconsolidation`"
    ),
    "Questions-v0": "your own questions and documents: --env-arg path=FILE.jsonl",
}


def command() -> None:
    """List the envs, memories and pruners."""
    from jc_envs.agents.memories import MEMORIES
    from jc_envs.pruning import PRUNERS
    from jc_envs.registry import ENVS as REGISTERED

    envs = {
        env_id: ENVS.get(env_id)
        or (
            f"{arguments['env_id']} as a flat env, for training a selector"
            if "env_id" in arguments
            else f"the {arguments['family']} family alone"
        )
        for env_id, (_, _, arguments) in REGISTERED.items()
    }
    own = "py:MODULE.ATTR"
    sections = {
        "Envs": {**envs, "MODULE:ID": "your own, which MODULE registers"},
        "Memories and baselines": {**MEMORIES, own: "your own class or factory"},
        "Pruners": {
            **{pruner.usage: pruner.about for pruner in PRUNERS.values()},
            own: "your own function, method(records, sufficient)",
        },
    }
    for title, entries in sections.items():
        print_table(title, [], entries.items(), left=2)
    echo("A policy is a memory, a chain of pruners, or both: -p trajectory+bm25:20+jointcore")
