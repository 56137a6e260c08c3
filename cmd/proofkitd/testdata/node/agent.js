// An agent that knows nothing of proofkit. Its arguments are the command of its MCP server.
import Anthropic from "@anthropic-ai/sdk";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import OpenAI from "openai";

const [command, ...args] = process.argv.slice(2);
const tools = new Client({ name: "agent", version: "1" });
await tools.connect(new StdioClientTransport({ command, args }));

const messages = [{ role: "user", content: "Say hello." }];
let said = "";
for await (const chunk of await new OpenAI().chat.completions.create({ model: "m", messages, stream: true })) {
  said += chunk.choices[0].delta.content;
}
said += await new Anthropic().messages.stream({ model: "m", messages, max_tokens: 9 }).finalText();

const echoed = await tools.callTool({ name: "echo", arguments: { message: said } });
console.log(echoed.content[0].text);
await tools.close();
