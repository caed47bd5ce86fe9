import { text } from "node:stream/consumers";
import OpenAI from "openai";

const client = new OpenAI();
const { HARNESS_MODEL: model, HARNESS_PROMPT: instructions } = process.env;
const properties = { x: { type: "number" }, y: { type: "number" } };
const tools = [{ type: "function", name: "add", parameters: { type: "object", properties } }];
const input = [{ role: "user", content: await text(process.stdin) }];

for (;;) {
  const response = await client.responses.create({ model, instructions, input, tools, store: false });
  const calls = response.output.filter((item) => item.type === "function_call");
  if (!calls.length) {
    console.log(response.output_text);
    break;
  }
  input.push(...response.output);
  for (const call of calls) {
    const { x, y } = JSON.parse(call.arguments);
    input.push({ type: "function_call_output", call_id: call.call_id, output: String(x + y) });
  }
}
