"""An MCP client that plays CL/SpectrumText-v0, and keeps notes in files. See docs/mcp.md.

python mcp_client.py http://127.0.0.1:8000/mcp
"""

import asyncio
import json
import re
import sys
from pathlib import Path

from mcp import Client


def learn(notes, scan):
    """Count how often each bin has been loud. Old scans fade."""
    powers = re.findall(r"\d+:(-?[\d.]+)", scan)
    counts = notes or [0] * len(powers)
    return [0.9 * count + (float(power) > 4) for count, power in zip(counts, powers, strict=True)]


def choose(notes):
    """The arguments of the tool `mark`: the bins that have often been loud."""
    return {"ranges": [[at, at] for at, count in enumerate(notes) if count > max(notes) / 4]}


async def call(client, tool, arguments=None):
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise RuntimeError(result.content[0].text)
    return result.structured_content


async def play(url):
    async with Client(url) as client:
        while not (start := await call(client, "begin_instance"))["finished"]:
            # `clenvs serve` names each blank memory. The command agent wipes the folder instead.
            file = Path("notes", f"{start.get('namespace', 'all')}.json")
            notes = json.loads(file.read_text()) if file.exists() else None
            notes = learn(notes, start["observation"])
            end = await call(client, "mark", choose(notes))
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(notes))
            print(f"instance {start['instance']}: reward {end['reward']:.2f}")


if __name__ == "__main__":
    asyncio.run(play(sys.argv[1]))
