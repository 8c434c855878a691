"""A scripted judge that applies the logic of a model-stage prompt, from its words alone."""

import re


def condition_holds(prompt):
    values = dict(re.findall(r"^(.+): (.+)$", prompt.partition("\n\n")[0], re.MULTILINE))
    condition = re.search(r"be sure that (.+?)(\? Answer|\. Otherwise)", prompt)[1]

    def met(claim):
        topic, value = claim.removeprefix("the ").rsplit(" is ", 1)
        return values.get(topic) == value

    head, _, listed = condition.partition(": ")
    if head.startswith("exactly one"):
        flags = [values.get(flag) for flag in listed.split(", ")]
        return flags.count("on") == 1 and flags.count("off") == len(flags) - 1
    if listed:
        return sum(map(met, listed.split(", "))) >= int(head.split()[2])
    return any(all(map(met, way.split(" and "))) for way in re.split(",? or ", condition))


def read_logically(prompt):
    holds = condition_holds(prompt)
    if prompt.endswith("YES or NO."):
        return "YES" if holds else "NO"
    action = re.search(r"Choose (\w+) if" if holds else r"Otherwise choose (\w+)", prompt)[1]
    lettered = re.search(rf"^([AB]): {action}$", prompt, re.MULTILINE)
    return lettered[1] if lettered else action
