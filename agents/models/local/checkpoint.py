"""Finding a Transformers checkpoint, and turning chats into its tokens."""

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from jinja2 import TemplateError

from jc_envs import UsageError
from jc_envs._util.encoders import hash_model_files, loading
from jc_envs.chat.tool_text import Tool, Turn, calls_in_turn, described, parsed_arguments
from jc_envs.errors import require

Tokens = tuple[int, ...]

# Some chat templates print today's date, which would change a model's replies from day to day.
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_FIXED_DAY = date(2025, 1, 1)
_TEST_TOOL = {
    "type": "function",
    "function": {
        "name": "shown_tool",
        "description": "A test.",
        "parameters": {"type": "object", "properties": {}},
    },
}


@dataclass(frozen=True)
class Checkpoint:
    """Exactly one model.

    Attributes:
        source: Its Hub name, or its folder's full path.
        name: Its Hub name, or its folder's own name.
        revision: Its commit, or the hash of its folder's files.
        encoder_decoder: Whether its prompt and its reply are two sequences.
    """

    source: str
    name: str
    revision: str
    encoder_decoder: bool = False

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> Self:
        transformers = require("transformers", "hf")
        folder = Path(name).expanduser().resolve()
        if folder.is_dir():
            return cls(str(folder), folder.name, revision or hash_model_files(folder))
        with loading(name):
            config = transformers.utils.cached_file(name, "config.json", revision=revision)
            return cls(name, name, Path(config).parent.name)


class ChatTokenizer:
    """A checkpoint's tokenizer and chat template, with thinking off where it can be."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        with loading(checkpoint.source):
            self._tokenizer = require("transformers", "hf").AutoTokenizer.from_pretrained(
                checkpoint.source, revision=checkpoint.revision
            )
        self.end_tokens: set[int] = {self._tokenizer.eos_token_id} - {None}
        added = self._tokenizer.added_tokens_decoder.values()
        special = [re.escape(token.content) for token in added if token.special]
        self._special = re.compile("|".join(special) or "(?!)")
        template = self._tokenizer.get_chat_template() if self._tokenizer.chat_template else ""
        self._template = _TODAY.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), template)
        self._has_system = not template or self._shows_system_turn()
        self._has_tools = bool(template) and self._shows_tools()
        self._reply_apart = checkpoint.encoder_decoder
        # An encoder's prompt needs its marks of start and end, which a template would write.
        marked = self._reply_apart and not template
        self.encode = lru_cache(maxsize=128)(partial(self._encode, marked=marked))

    def render(self, messages: Sequence[Turn], tools: Sequence[Tool] = ()) -> str:
        """The text that the model is to continue."""
        if not self._has_tools:
            messages, tools = described(messages, tools), ()
        chat = [self._for_template(turn) for turn in messages]
        if self._reply_apart and not self._template:
            return "\n".join(str(turn["content"]) for turn in chat)
        if not self._template:
            start = self._tokenizer.bos_token or ""
            return start + "".join(f"{turn['content']}\n" for turn in chat)
        if not self._has_system and chat[0]["role"] == "system":
            merged = 2 if len(chat) > 1 and chat[1]["role"] == "user" else 1
            content = "\n\n".join(str(turn["content"]) for turn in chat[:merged])
            chat[:merged] = [{"role": "user", "content": content}]
        try:
            text = self._through_template(chat, self._as_plain_values(list(tools)))
        except TemplateError as error:
            raise UsageError(
                f"The model's chat template refuses the prompt: {error}. "
                "Give user and assistant turns in alternation, or one string."
            ) from error
        return text + "\n</think>\n\n" if text.rstrip().endswith("<think>") else text

    def count(self, messages: Sequence[Turn], tools: Sequence[Tool] = ()) -> int:
        return len(self.encode(self.render(messages, tools)))

    def continuations(self, prompt: str, texts: Sequence[str]) -> list[Tokens]:
        """Each text's tokens as they would follow `prompt`, which can differ from its own."""
        tail = "" if self._reply_apart else prompt[-32:]
        start = self._encode(tail)
        joined = [self._encode(tail + self._as_plain_text(text)) for text in texts]
        return [
            tokens[len(start) :] if tokens[: len(start)] == start else self._encode(text)
            for text, tokens in zip(texts, joined, strict=True)
        ]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=True))

    def _for_template(self, turn: Turn) -> dict[str, Any]:
        """Templates take a call's arguments as values, where OpenAI's messages hold JSON text."""
        plain = {**turn, "content": self._as_plain_text(turn["content"])}
        if "tool_calls" in turn:
            calls = [
                {**given, "function": {"name": call.name, "arguments": parsed_arguments(call)}}
                for given, call in zip(turn["tool_calls"], calls_in_turn(turn), strict=True)
            ]
            plain["tool_calls"] = self._as_plain_values(calls)
        return plain

    def _through_template(self, chat: Sequence[object], tools: Sequence[Tool] = ()) -> str:
        text: str = self._tokenizer.apply_chat_template(
            chat,
            tools=list(tools) or None,
            chat_template=self._template,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return text

    def _shows_system_turn(self) -> bool:
        """Some templates, such as Gemma 2's, refuse a system turn, and some leave it out."""
        chat = [{"role": "system", "content": "<rules>"}, {"role": "user", "content": "?"}]
        try:
            return "<rules>" in self._through_template(chat)
        except TemplateError:
            return False

    def _shows_tools(self) -> bool:
        try:
            text = self._through_template([{"role": "user", "content": "?"}], [_TEST_TOOL])
        except TemplateError:
            return False
        return "shown_tool" in text

    def _encode(self, text: str, marked: bool = False) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=marked, verbose=False))

    def _as_plain_values(self, values: list[Any]) -> Any:
        return json.loads(self._as_plain_text(json.dumps(values, ensure_ascii=False)))

    def _as_plain_text(self, text: str) -> str:
        """Split control tokens with a zero-width space, so that a record cannot end a turn."""
        return self._special.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)


_tokenizers = lru_cache(maxsize=8)(ChatTokenizer)
_tokenizers_lock = threading.Lock()


def chat_tokenizer(checkpoint: Checkpoint) -> ChatTokenizer:
    """The process's one tokenizer of a checkpoint, also where many threads ask at once."""
    with _tokenizers_lock:
        return _tokenizers(checkpoint)
