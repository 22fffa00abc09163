"""Calls a model at an OpenAI-compatible endpoint, such as Ollama's or llama.cpp's."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field

from memdesk.credentials.network import proxy_for, ssl_context_for
from memdesk.llm.protocol import MAX_BYTES, Json, Model, ModelError, Request, Response, Usage, price_of, read_number
from memdesk.text.strings import one_line

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class OpenAi(Model):
    url: str
    key: str = field(repr=False)

    def ask(self, request: Request) -> Response:
        messages = [{"role": "system", "content": request.instructions}, {"role": "user", "content": request.text}]
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        response_format = {"type": "json_schema", "json_schema": schema}
        status, text = self._post({"model": self.name, "messages": messages, "response_format": response_format})
        if status in (401, 403):
            raise ModelError("The `openai` endpoint refused the key. Run `memdesk set-token --openai`.", "login")
        if status in (402, 429):
            raise ModelError("The usage limit of the `openai` endpoint is reached. It is tried again later.", "limit")
        if status != 200:
            detail = one_line(text.replace(self.key, "…") if self.key else text, 200)
            message = f"The `openai` endpoint answered {status}: {detail}. Check `openai_url` and `openai_model`."
            raise ModelError(message, "answer" if status in (400, 413) else "other")
        usage = Usage()
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            reply = json.loads(text)
            tokens = reply.get("usage")
            read, written = int(read_number(tokens, "prompt_tokens")), int(read_number(tokens, "completion_tokens"))
            usage = Usage(read, written, price_of(self, read, written))
            # Where the schema is not enforced, a model may add its reasoning or a code fence.
            content = _THINKING.sub("", reply["choices"][0]["message"]["content"])
            return Response(json.loads(content[content.index("{") : content.rindex("}") + 1]), usage)
        raise ModelError(f"{self.name} gave no usable answer. If this lasts, try a larger model.", "answer", usage)

    def _post(self, body: Json) -> tuple[int, str]:
        import httpx

        deadline, received = time.monotonic() + self.timeout, bytearray()
        try:
            with httpx.stream(
                "POST",
                f"{self.url.rstrip('/')}/chat/completions",
                json=body,
                headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
                timeout=httpx.Timeout(self.timeout, connect=10),
                verify=ssl_context_for(self.url, self.env),
                proxy=proxy_for(self.url, self.env),
                trust_env=False,
            ) as response:
                for chunk in response.iter_bytes():
                    received += chunk
                    if len(received) > MAX_BYTES or time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                return response.status_code, received.decode(errors="replace")
        except httpx.ReadTimeout:
            message = f"{self.name} did not finish in {self.timeout:g} s. Raise `model_timeout_seconds`."
            raise ModelError(message) from None
        except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError, httpx.ProxyError):
            message = "The `openai` endpoint cannot be reached. Start it, or check `openai_url`."
            raise ModelError(message, "offline") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError) as error:
            raise ModelError(f"The call failed ({type(error).__name__}). Check `openai_url` and the key.") from None
