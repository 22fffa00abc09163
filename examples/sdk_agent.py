"""An Agent SDK program with a memory. Needs the `sdk` extra, and an account that Claude Code can use.

    memdesk remember "Refunds over 500 euros need a second approver."
    python examples/sdk_agent.py "Can I refund this 800 euro order myself?"

What the agent writes waits for your review in `memdesk`.
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage

from memdesk.agents.sdk import Memory


async def main(prompts: list[str]) -> None:
    memory = Memory("support-bot")
    options = ClaudeAgentOptions(
        system_prompt="You answer support questions. When you learn a lasting rule, propose it with memory_write.",
        mcp_servers={"memdesk": memory.mcp_server()},
        hooks=memory.hooks(),
        tools=[],
        allowed_tools=["mcp__memdesk"],
        setting_sources=[],  # Leaves out your own Claude Code hooks, memdesk's among them.
    )
    async with ClaudeSDKClient(options) as client:
        for prompt in prompts:
            await client.query(prompt)
            async for message in client.receive_response():
                if isinstance(message, ResultMessage):
                    print(message.result)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["What do you remember about this project?"]))
