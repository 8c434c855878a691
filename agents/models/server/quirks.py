"""How servers differ, in one place. Each quirk is known by what a server says."""

import re
from dataclasses import dataclass
from typing import Literal

Meaning = Literal[
    "key", "no credit", "filtered", "too long", "used up", "field", "overload", "passing"
]

_REFUSED = (
    r"\A(?=.*(?:not (?:\w+ )?(?:support|enabled|allowed|permitted|available|implemented)"
    r"|unsupported|n't support"
    r"|unknown|unrecogni[sz]ed|unexpected|unavailable|deprecated|must be|only the))"
)


@dataclass(frozen=True)
class Quirk:
    """A kind of error.

    Attributes:
        words: A pattern for its body, in lower case.
        field: What to leave out before asking again, if the request has it.
        lasting: Whether every request with that field will be refused, and not only this one.
        statuses: Those that it comes with. By default any but 429.
    """

    meaning: Meaning
    words: str
    field: str = ""
    lasting: bool = True
    statuses: tuple[int, ...] = ()

    def matches(self, status: int, said: str) -> bool:
        fits = status in self.statuses if self.statuses else status != 429
        return fits and bool(re.search(self.words, said.lower(), re.DOTALL))


ERRORS = (
    # The first row that matches counts.
    Quirk("key", "", statuses=(401,)),
    Quirk("key", r"api.key.(?:not valid|invalid|expired)|valid api key"),  # Gemini, with 400
    Quirk("passing", "in_flight_budget", statuses=(402,)),  # OpenRouter, for calls under way
    Quirk("no credit", "", statuses=(402,)),  # OpenRouter, DeepSeek
    Quirk("no credit", "insufficient_quota", statuses=(429,)),  # OpenAI
    Quirk("no credit", "credit balance"),  # Anthropic
    Quirk(  # OpenRouter's moderation, OpenAI, Azure, Gemini
        "filtered",
        r"flagged|invalid_prompt|content.(?:filter|policy|management)|prohibited_content",
        statuses=(400, 403, 451),
    ),
    Quirk("used up", "output limit was reached"),  # OpenAI's reasoning models
    Quirk("overload", "context size has been exceeded", statuses=(500,)),  # llama.cpp's slots
    Quirk(
        "too long",
        r"context[ _](?:length|size|window)|too long|too many tokens|max_model_len"
        r"|input token count.*exceeds",
    ),
    Quirk("too long", "", statuses=(413,)),
    # OpenAI's reasoning models take the limit under its other name, and older servers do not.
    Quirk("field", _REFUSED + ".*max_tokens", "max_tokens"),
    Quirk("field", _REFUSED + ".*max_completion_tokens", "max_completion_tokens"),
    Quirk("field", _REFUSED + r"(?!.*(?:between|less than|range)).*temperature", "temperature"),
    Quirk("field", _REFUSED + r".*\bseed\b", "seed"),  # Gemini
    Quirk("field", _REFUSED + ".*parallel_tool_calls", "parallel_tool_calls"),
    Quirk("field", _REFUSED + ".*top_p", "top_p"),
    Quirk(  # Ollama, vLLM, llama.cpp, OpenRouter
        "field",
        r"support (?:tool|function)|enable-auto-tool-choice|tool-call-parser|requires --jinja"
        r"|(?:tools?|tool use|function calling)\W+(?:is |are )?(?:not |un)(?:support|enabled)",
        "tools",
    ),
    Quirk("field", _REFUSED + ".*tool_choice", "tool_choice"),
    Quirk("field", "logprobs", "logprobs"),  # Gemini; OpenAI's reasoning models, with 403
    Quirk(  # OpenAI takes no quote in an enum, and llama.cpp fails on JSON that was cut short.
        "field",
        r"invalid (?:json )?schema|grammar|failed to parse|json_validate|\benum|too many states",
        "response_format",
        lasting=False,
    ),
    Quirk("field", r"response.?format|json.?schema|json mode|structured output", "response_format"),
    Quirk(  # Gemma's and Mistral's templates, o1-mini, Gemma behind Gemini's API
        "field",
        _REFUSED + r".*(?:system.{0,3}(?:role|message)|role.*system|developer instruction)"
        "|roles must alternate",
        "system_role",
    ),
    Quirk("key", "", statuses=(403,)),
    Quirk("passing", "", statuses=(408, 409, 425, 429, 500, *range(502, 600))),
)

ENDED = frozenset(
    {"", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "tool_use"}
)
"""The reasons for which a reply is whole."""
AT_LIMIT = frozenset({"length", "max_tokens", "model_length"})
OF_THIS_PROMPT = re.compile(
    r"filter|safety|recitation|prohibited|blocklist|spii|refusal|sensitive"
    r"|^other$|^language$|context_window|malformed_function_call|unexpected_tool_call"
)
"""The reasons that leave one prompt without an outcome. Any further one is tried again."""

HOSTED_PROVIDERS = frozenset(
    {
        "api.anthropic.com",
        "api.cerebras.ai",
        "api.cohere.ai",
        "api.deepinfra.com",
        "api.deepseek.com",
        "api.fireworks.ai",
        "api.groq.com",
        "api.mistral.ai",
        "api.moonshot.ai",
        "api.openai.com",
        "api.together.xyz",
        "api.x.ai",
        "api.z.ai",
        "generativelanguage.googleapis.com",
        "openrouter.ai",
        "router.huggingface.co",
    }
)
"""Hosts at which the provider, and not the user, decides which weights a name stands for."""

ASKED_WAIT = re.compile(r"""(?:retrydelay\W+|(?:try again|retry) in )(\d+(?:\.\d+)?) ?(ms|s)""")
"""Gemini and OpenAI also say in the body how long to wait."""

CONTEXT_FIELDS = (
    ("max_model_len",),  # vLLM, SGLang
    ("meta", "n_ctx"),  # llama.cpp
    ("default_generation_settings", "n_ctx"),  # llama.cpp's /props
    ("top_provider", "context_length"),  # OpenRouter
    ("context_length",),  # OpenRouter, Ollama's /api/ps
    ("context_window",),  # Groq
    ("max_context_length",),  # Mistral
)
TRAINED_CONTEXT = ("meta", "n_ctx_train")
"""Only a bound: the server may have been started with less."""
TEMPLATE_TAKES_TOOLS = ("chat_template_caps", "supports_tools")
"""llama.cpp drops tools without a word where this is false."""
WEIGHTS_FIELDS = (("root",), ("model_path",), ("meta", "size"), ("digest",))
