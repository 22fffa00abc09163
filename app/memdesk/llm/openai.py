"""Asking an OpenAI-compatible endpoint, such as Ollama's or llama.cpp's."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from memdesk.credentials.network import proxy_for, trust_for
from memdesk.llm.protocol import Json, ModelError, Request, Response, Usage, amount, price_of
from memdesk.text.strings import one_line

_MOST_OUTPUT = 8 * 2**20
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenAi:
    distiller: str = "openai"
    name: str
    payer: str
    route: str
    prices: tuple[float, float]
    url: str
    key: str | None = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    seconds: float

    def ask(self, question: Request) -> Response:
        status, text = self._post(
            {
                "model": self.name,
                "messages": [
                    {"role": "system", "content": question.instructions},
                    {"role": "user", "content": question.text},
                ],
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "strict": True, "schema": question.schema},
                },
            }
        )
        if status in (401, 403):
            raise ModelError("The `openai` endpoint refused the key. Run `memdesk set-token --openai`.", "login")
        if status in (402, 429):
            raise ModelError("The usage limit of the `openai` endpoint is reached. It is tried again later.", "limit")
        if status != 200:
            said = one_line(text.replace(self.key, "…") if self.key else text, 200)
            raise ModelError(
                f"The `openai` endpoint answered {status}: {said}. Check `openai_url` and `openai_model`.",
                "answer" if status in (400, 413) else "other",
            )
        usage = Usage()
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            reply = json.loads(text)
            read, written = (int(amount(reply.get("usage"), key)) for key in ("prompt_tokens", "completion_tokens"))
            usage = Usage(read, written, price_of(self, read, written))
            # Servers that do not enforce the schema let a model think aloud, or fence its answer.
            content = _THINKING.sub("", reply["choices"][0]["message"]["content"])
            return Response(json.loads(content[content.index("{") : content.rindex("}") + 1]), usage)
        raise ModelError(f"{self.name} gave no usable answer. If this lasts, try a larger model.", "answer", usage)

    def _post(self, body: Json) -> tuple[int, str]:
        import httpx

        deadline, received = time.monotonic() + self.seconds, bytearray()
        try:
            with httpx.stream(
                "POST",
                f"{self.url.rstrip('/')}/chat/completions",
                json=body,
                headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
                timeout=httpx.Timeout(self.seconds, connect=10),
                verify=trust_for(self.url, self.env),
                proxy=proxy_for(self.url, self.env),
                trust_env=False,
            ) as response:
                for chunk in response.iter_bytes():
                    received += chunk
                    if len(received) > _MOST_OUTPUT or time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return response.status_code, received.decode(errors="replace")
        except httpx.ReadTimeout:
            raise ModelError(
                f"{self.name} did not finish in {self.seconds:g} s. Raise `model_timeout_seconds`."
            ) from None
        except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError, httpx.ProxyError):
            raise ModelError(
                "The `openai` endpoint cannot be reached. Start it, or check `openai_url`.", "offline"
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError) as error:
            raise ModelError(f"The call failed ({type(error).__name__}). Check `openai_url` and the key.") from None
