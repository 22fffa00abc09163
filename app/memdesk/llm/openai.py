"""Calls a model at an OpenAI-compatible endpoint, such as Ollama's or llama.cpp's."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from memdesk.credentials.network import proxy_for, ssl_context_for
from memdesk.llm.answers import read_answer
from memdesk.llm.protocol import (
    CHARS_PER_TOKEN,
    MAX_BYTES,
    Cause,
    Model,
    ModelError,
    Request,
    Response,
    Usage,
    price_of,
    read_number,
)
from memdesk.text.json_values import Json, as_object
from memdesk.text.strings import one_line, string

_FORMAT = re.compile(r"(?i)response.format|json.(schema|object)|structured.output|requested parameters")
_TOO_LONG = re.compile(r"(?i)context.(length|size|window)|(prompt|input).{0,20}too long|too many tokens")
_FLAGGED = re.compile(r"(?i)moderat|flagged|guardrail|content.(filter|policy|management)|request blocked|refusal")
_PERMISSION = re.compile(r"(?i)\bkey\b|permission|access|authori[sz]|region")
_LIMIT = re.compile(r"(?i)rate.limit|quota")

_SMALLEST_CONTEXT = 1024
_MAX_CHARS_PER_TOKEN = 6
_PADDING_TOKENS = 24
_ANSWER_TOKENS = (256, 8000)
"""The least and the most that `max_tokens` is set to. Endpoints refuse a number above their model's own limit."""


@dataclass(frozen=True, kw_only=True)
class OpenAi(Model):
    url: str
    key: str = field(repr=False)

    def ask(self, request: Request) -> Response:
        max_tokens = self._affordable_tokens(request)
        for body in self._bodies(request):
            status, text = self._post(body | ({"max_tokens": max_tokens} if max_tokens else {}))
            reply = _parse_object(text)
            if (failure := _find_failure(status, reply, text)) is None:
                return self._read_reply(request, body, reply, is_capped=bool(max_tokens))
            status, said, details = failure
            error = self._explain(status, said, details)
            if error.cause not in ("answer", "other") or not (status in (400, 422) or _FORMAT.search(details)):
                break
        raise error

    def _bodies(self, request: Request) -> Iterator[Json]:
        """Yield the request in ever plainer forms, since not every endpoint takes a schema."""

        def body(instructions: str) -> Json:
            messages = [{"role": "system", "content": instructions}, {"role": "user", "content": request.text}]
            return {"model": self.name, "messages": messages}

        schema = {"name": "answer", "strict": True, "schema": request.schema}
        yield body(request.instructions) | {"response_format": {"type": "json_schema", "json_schema": schema}}
        shape = f"Answer with one JSON object of this schema: {json.dumps(request.schema)}"
        plain = body(f"{request.instructions}\n\n{shape}")
        yield plain | {"response_format": {"type": "json_object"}}
        yield plain

    def _affordable_tokens(self, request: Request) -> int | None:
        """Return the length of answer that `max_cost` pays for, or None if that is more than an answer needs."""
        if not self.prices[1]:
            return None
        left = request.max_cost - price_of(self, request.characters / CHARS_PER_TOKEN, 0)
        tokens = max(int(left / price_of(self, 0, 1)), _ANSWER_TOKENS[0])
        return tokens if tokens < _ANSWER_TOKENS[1] else None

    def _read_reply(self, request: Request, body: Json, reply: Json, *, is_capped: bool) -> Response:
        tokens, choice = reply.get("usage"), _first_choice(reply)
        read, written = int(read_number(tokens, "prompt_tokens")), int(read_number(tokens, "completion_tokens"))
        usage = Usage(read, written, price_of(self, read, written) or read_number(tokens, "cost"))
        message, ending = as_object(choice.get("message")), choice.get("finish_reason")
        if ending == "content_filter" or message.get("refusal"):
            raise self._flagged(string(message.get("refusal")) or "its content filter stopped the answer", usage)
        if ending == "length" and is_capped:
            raise ModelError("The answer was stopped at the call's budget.", "too dear", usage)
        # Some servers file the whole output of a thinking model under its reasoning.
        content = message.get("content") or (ending != "length" and message.get("reasoning_content"))
        if isinstance(content, list):
            content = "".join(string(as_object(part).get("text")) for part in content)
        was_cut = read >= _SMALLEST_CONTEXT and request.characters > read * _MAX_CHARS_PER_TOKEN
        if not was_cut and read >= _SMALLEST_CONTEXT and (read + 4) % _SMALLEST_CONTEXT <= 8:
            # Ollama silently keeps a full context or half of one. By chance, a whole request has such a size too.
            read_again = self._count_with_padding(body)
            was_cut = 0 < read_again < read + _PADDING_TOKENS // 4
            usage = Usage(read + read_again, written, usage.cost + price_of(self, read_again, 0))
        if was_cut or (ending == "length" and read_answer(content, request.properties) is None):
            raise self._too_long(usage)
        return Response(content, usage)

    def _count_with_padding(self, body: Json) -> int:
        """Return how many tokens the endpoint reads of a slightly longer request, or 0 if it does not say."""
        system, user = body["messages"]
        padded = user | {"content": user["content"] + " end" * _PADDING_TOKENS}
        _, text = self._post(body | {"messages": [system, padded], "max_tokens": 1})
        return int(read_number(_parse_object(text).get("usage"), "prompt_tokens"))

    def _explain(self, status: int, said: str, details: str) -> ModelError:
        said = one_line(said.replace(self.key, "…") if self.key else said, 200).rstrip(".")
        answered = f"The `openai` endpoint answered {status}: {said}."
        if status in (400, 403, 451) and _FLAGGED.search(details):
            return self._flagged(said)
        if status == 401:
            return ModelError(f"{answered} It refused the key. Run `memdesk set-token --openai`.", "login")
        if status == 403:  # A filter that is not known by its words must not hold the session up for ever.
            cause: Cause = "login" if _PERMISSION.search(said) else "answer"
            return ModelError(f"{answered} Check what your account there may do with {self.name}.", cause)
        if status in (402, 429):
            return ModelError(f"{answered} Its usage limit is reached. It is tried again later.", "limit")
        if status == 413 or _TOO_LONG.search(details):
            return self._too_long()
        if status == 408 or status >= 500:
            return ModelError(f"{answered} It is tried again later.")
        return ModelError(f"{answered} Check `openai_url` and `openai_model`.", "answer" if status == 400 else "other")

    def _flagged(self, said: str, usage: Usage | None = None) -> ModelError:
        message = f"The `openai` endpoint refused some text: {one_line(said, 200)}. The rules read it instead."
        return ModelError(message, "flagged", usage)

    def _too_long(self, usage: Usage | None = None) -> ModelError:
        message = f"The text does not fit the context of {self.name}. Enlarge that: for Ollama, OLLAMA_CONTEXT_LENGTH."
        return ModelError(message, "too long", usage)

    def _post(self, body: Json) -> tuple[int, str]:
        import httpx
        from socksio import SOCKSError

        deadline, received = time.monotonic() + self.timeout, bytearray()
        proxy = proxy_for(self.url, self.env)
        try:
            with httpx.stream(
                "POST",
                f"{self.url.rstrip('/')}/chat/completions",
                json=body,
                headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
                timeout=httpx.Timeout(self.timeout, connect=10),
                verify=ssl_context_for(self.url, self.env),
                proxy=proxy,
                trust_env=False,
            ) as response:
                for chunk in response.iter_bytes():
                    received += chunk
                    if len(received) > MAX_BYTES or time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return response.status_code, received.decode(errors="replace")
        except httpx.ReadTimeout:
            message = f"{self.name} did not finish in {self.timeout:g} s. Raise `model_timeout_seconds`."
            raise ModelError(message, "timeout") from None
        except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError, httpx.ProxyError, SOCKSError):
            advice = "Check `openai_url`, and the proxy." if proxy else "Start it, or check `openai_url`."
            raise ModelError(f"The `openai` endpoint cannot be reached. {advice}", "offline") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError) as error:
            also = " The proxy must be an http, https or socks5 URL." if proxy else ""
            message = f"The call failed ({type(error).__name__}). Check `openai_url` and the key.{also}"
            raise ModelError(message) from None


def _find_failure(status: int, reply: Json, text: str) -> tuple[int, str, str] | None:
    """Return a failure's status, message and whole text. One that came after the model had started is in a 200."""
    error = reply.get("error") or _first_choice(reply).get("error")
    if status == 200 and not error:
        return None
    details = json.dumps(error) if error else text
    code = str(as_object(error).get("code"))
    if status == 200 and re.fullmatch(r"[45]\d\d", code):
        status = int(code)
    elif status == 200:
        status = 429 if _LIMIT.search(details) else 500
    return status, string(as_object(error).get("message")) or string(error) or text, details


def _parse_object(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        return as_object(json.loads(text))
    return {}


def _first_choice(reply: Json) -> Json:
    choices = reply.get("choices")
    return as_object(choices[0]) if isinstance(choices, list) and choices else {}
