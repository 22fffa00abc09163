// memdesk's plugin for OpenCode. `memdesk init` writes this file anew, and `memdesk uninstall` removes it.
// It turns OpenCode's events into hooks in Claude Code's shape. An error thrown here would fail the user's prompt.
import { execFile } from "node:child_process";

const WIRING = {};

export const Memdesk = async ({ client, directory }) => {
  const parents = new Map(); // Of each subagent's session.
  const created = new Set();
  const started = new Set();
  const waiting = new Map(); // What each compacted session is given, until a message can hold it.

  // Returns the context for the model. It never rejects.
  const hook = (event, session, fields) =>
    new Promise((resolve) => {
      const [shell, ...flags] = WIRING.shell;
      const options = { cwd: directory, timeout: 4000, killSignal: "SIGKILL", windowsHide: true };
      const child = execFile(shell, [...flags, WIRING.hooks[event]], options, (_, output) => resolve(output));
      const ids = parents.has(session) ? { session_id: parents.get(session), agent_id: session } : { session_id: session };
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ ...ids, cwd: directory, ...fields }));
    })
      .then((output) => {
        const { systemMessage: message, additionalContext } = JSON.parse(output || "{}");
        if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
        return additionalContext;
      })
      .catch(() => undefined);

  const start = (session) => {
    if (started.has(session)) return undefined;
    started.add(session);
    const source = created.has(session) ? "startup" : "resume";
    return hook(parents.has(session) ? "SubagentStart" : "SessionStart", session, { source });
  };

  const handlers = {
    config: (config) => {
      const { command, args, env } = WIRING.server;
      config.mcp = { memdesk: { type: "local", command: [command, ...args], environment: env }, ...config.mcp };
    },
    "shell.env": ({ sessionID }, output) => {
      if (sessionID) output.env.OPENCODE_SESSION_ID = parents.get(sessionID) ?? sessionID;
    },
    event: async ({ event: { type, properties } }) => {
      const session = properties.sessionID ?? properties.info?.id;
      if (type === "session.created") {
        const parent = properties.info.parentID;
        if (parent) parents.set(session, parents.get(parent) ?? parent);
        created.add(session);
      } else if (type === "session.idle" && !parents.has(session)) {
        await hook("Stop", session);
      } else if (type === "session.compacted" && !parents.has(session)) {
        waiting.set(session, hook("SessionStart", session, { source: "compact" }));
      }
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const prompt = parts.flatMap((part) => (part.type === "text" && !part.synthetic ? [part.text] : [])).join("\n");
      const contexts = [await start(sessionID), await waiting.get(sessionID)];
      waiting.delete(sessionID);
      if (prompt) contexts.push(await hook("UserPromptSubmit", sessionID, { prompt }));
      const text = contexts.filter(Boolean).join("\n");
      if (text) parts.push({ id: `${parts.at(-1).id}m`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = await waiting.get(sessionID);
      if (text) system.push(text);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (typeof output?.output !== "string") return;
      const call = { tool_name: tool, tool_input: args, tool_response: output.output, exit: output.metadata?.exit };
      const text = await hook("PostToolUse", sessionID, call);
      if (text) output.output += `\n\n${text}`;
    },
    dispose: () => Promise.all([...started].filter((id) => !parents.has(id)).map((id) => hook("SessionEnd", id))),
  };
  const quiet = (handler) => async (...given) => {
    try {
      await handler(...given);
    } catch {}
  };

  return {
    ...Object.fromEntries(Object.entries(handlers).map(([name, handler]) => [name, quiet(handler)])),
    // Throwing is how a guard holds a command back.
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const reason = tool === "bash" && (await hook("PreToolUse", sessionID, { tool_name: tool, tool_input: args }));
      if (reason) throw new Error(reason);
    },
  };
};
