"""From the Node package's watermark, which counts message text, to a byte offset in the transcript."""

from pathlib import Path

from memdesk.claude.transcript_lines import decode
from memdesk.stores.vectros.mapping import mapping


def byte_offset(transcript: Path, watermark: int) -> int:
    """The end of the last message that was wholly distilled. A message counts its UTF-16 units, and one more."""
    offset = position = counted = 0
    with transcript.open("rb") as file:
        for line in file:
            position += len(line)
            if said := _said(line):
                counted += len(said.encode("utf-16-le", "surrogatepass")) // 2 + 1
                if counted > watermark or not line.endswith(b"\n"):
                    break
                offset = position
    return offset


def _said(line: bytes) -> str:
    entry = decode(line)
    content = mapping(entry.get("message")).get("content") if entry.get("type") in ("user", "assistant") else ""
    if isinstance(content, list):
        texts = (block.get("text") for block in map(mapping, content) if block.get("type") == "text")
        content = "\n".join(one for one in texts if isinstance(one, str))
    return content.strip() if isinstance(content, str) else ""
