// @ts-check
// Drives the official MCP client with JSON lines from stdin. The arguments are the server command.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const requireTool = createRequire(import.meta.url);
/** @type {typeof import("@modelcontextprotocol/sdk/client/index.js")} */
const { Client } = requireTool("@modelcontextprotocol/sdk/client/index.js");
/** @type {typeof import("@modelcontextprotocol/sdk/client/stdio.js")} */
const { StdioClientTransport } = requireTool("@modelcontextprotocol/sdk/client/stdio.js");

const [command, ...args] = process.argv.slice(2);
const env = /** @type {Record<string, string>} */ (process.env);
const client = new Client({ name: "test", version: "1.0.0" });
/** @type {string[]} Errors from server output that is not a valid MCP message. */
const noise = [];
client.onerror = (error) => {
  // The SDK may process a result before the progress notification that preceded it.
  if (!error.message.includes("progress notification")) noise.push(error.message);
};
await client.connect(new StdioClientTransport({ command, args, env }));

/** @param {{name: string, arguments: Record<string, unknown>}} call */
async function callTool(call) {
  /** @type {unknown[]} */
  const progress = [];
  try {
    const result = await client.callTool(call, undefined, {
      timeout: 600_000,
      onprogress: ({ message }) => progress.push(message),
    });
    return { ...result, progress };
  } catch (error) {
    return { isError: true, content: [{ type: "text", text: String(error) }] };
  }
}

// A line is a list of calls to make concurrently, or `null` to list the tools.
for await (const line of createInterface({ input: process.stdin })) {
  const calls = JSON.parse(line);
  const results = await (calls ? Promise.all(calls.map(callTool)) : client.listTools());
  console.log(JSON.stringify({ results, noise }));
}
await client.close();
