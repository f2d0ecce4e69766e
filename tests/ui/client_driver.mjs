// Drives the real clients. Each line of stdin is [method, ...arguments]; each line of stdout is the client's state.
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

const require = createRequire(join(process.argv[2], "index.js"));
const ai = require("ai");
const { HttpAgent } = require("@ag-ui/client");
const warnings = [];
console.warn = (...values) => warnings.push(values.join(" "));

class VercelClient {
  executed = [];
  error = null;

  constructor(url) {
    this.url = url;
    this.createChat([]);
  }

  createChat(messages) {
    const client = this;
    const state = {
      status: "ready",
      messages,
      snapshot: (value) => structuredClone(value),
      pushMessage(message) {
        this.messages = [...this.messages, structuredClone(message)];
      },
      popMessage() {
        this.messages = this.messages.slice(0, -1);
      },
      replaceMessage(index, message) {
        this.messages = this.messages.with(index, structuredClone(message));
        if (client.stopText && JSON.stringify(message).includes(client.stopText)) client.chat.stop();
      },
    };
    this.chat = new (class extends ai.AbstractChat {})({
      id: "chat",
      state,
      transport: new ai.DefaultChatTransport({ api: `${this.url}/vercel_ai` }),
      onToolCall: ({ toolCall }) => void this.executed.push([toolCall.toolName, toolCall.input]),
      onError: (error) => (this.error = error.message),
    });
  }

  get parts() {
    return this.chat.messages.flatMap((message) => message.parts);
  }

  // As `sendAutomaticallyWhen` would, but awaited. A response must not leave either condition true.
  async sendWhileComplete() {
    const state = { messages: this.chat.messages };
    if (ai.lastAssistantMessageIsCompleteWithToolCalls(state) || ai.lastAssistantMessageIsCompleteWithApprovalResponses(state)) {
      if (this.hasSentAutomatically) throw new Error("The client would send its request in a loop.");
      this.hasSentAutomatically = true;
      await this.chat.sendMessage();
      await this.sendWhileComplete();
    }
    this.hasSentAutomatically = false;
  }

  send(text) {
    return this.chat.sendMessage({ text });
  }

  resume() {
    return this.chat.sendMessage();
  }

  regenerate() {
    return this.chat.regenerate();
  }

  edit(text) {
    return this.chat.sendMessage({ text, messageId: this.chat.messages[0].id });
  }

  async decide(approved) {
    for (const part of this.parts.filter((part) => part.state === "approval-requested")) {
      await this.chat.addToolApprovalResponse({ id: part.approval.id, approved, reason: "Too much." });
    }
    await this.sendWhileComplete();
  }

  async answer(toolCallId, output) {
    await this.chat.addToolOutput({ toolCallId, output });
    await this.sendWhileComplete();
  }

  async reload() {
    this.createChat(await (await fetch(`${this.url}/messages`)).json());
  }

  async describe() {
    // The SDK's schema has no state for an approved call that waits for the browser, although its client handles one.
    const hasApprovedBrowserCall = this.parts.some((part) => part.state === "input-available" && part.approval);
    if (this.chat.messages.length && !hasApprovedBrowserCall) await ai.validateUIMessages({ messages: this.chat.messages });
    const calls = this.parts.filter((part) => part.type.startsWith("tool-"));
    const getResult = (part) => (part.state === "output-denied" ? "denied" : (part.errorText ?? part.output ?? null));
    return {
      messages: this.chat.messages,
      texts: this.parts.filter((part) => part.type === "text").map((part) => part.text),
      reasoning: this.parts.filter((part) => part.type === "reasoning").map((part) => part.text),
      calls: calls.map((part) => [part.toolCallId, part.input, getResult(part)]),
      approvals: calls.filter((part) => part.state === "approval-requested").map((part) => part.toolCallId),
      sources: this.parts.filter((part) => part.type === "source-url").map((part) => part.url),
      provider_calls: this.parts.filter((part) => part.type === "dynamic-tool").map((part) => part.toolName),
    };
  }
}

class AgUiClient {
  executed = [];
  error = null;
  tools = [];
  customEvents = [];

  constructor(url) {
    this.agent = new HttpAgent({ url: `${url}/ag_ui`, threadId: "chat" });
  }

  get calls() {
    return this.agent.messages.flatMap((message) => message.toolCalls ?? []);
  }

  resume(parameters = {}) {
    return this.agent.runAgent(
      { tools: this.tools, ...parameters },
      {
        onRunErrorEvent: ({ event }) => void (this.error = event.message),
        onCustomEvent: ({ event }) => void this.customEvents.push(event),
        onMessagesChanged: ({ messages }) => {
          if (this.stopText && JSON.stringify(messages).includes(this.stopText)) this.agent.abortRun();
        },
        onRunFinishedEvent: ({ pendingToolCallIds = [], messages }) => {
          for (const call of messages.flatMap((message) => message.toolCalls ?? [])) {
            if (pendingToolCallIds.includes(call.id)) this.executed.push([call.function.name, JSON.parse(call.function.arguments)]);
          }
        },
      },
    );
  }

  declare(tools) {
    this.tools = tools;
  }

  send(content) {
    this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return this.resume({ resume: this.agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" })) });
  }

  regenerate() {
    const { messages } = this.agent;
    this.agent.setMessages(messages.slice(0, messages.findLastIndex((message) => message.role === "user") + 1));
    return this.resume();
  }

  edit(content) {
    this.agent.setMessages([{ ...this.agent.messages[0], content }]);
    return this.resume();
  }

  decide(approved) {
    const payload = { approved, reason: "Too much." };
    return this.resume({ resume: this.agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload })) });
  }

  answer(toolCallId, content) {
    this.agent.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId, content });
    return this.resume();
  }

  reload() {
    this.agent = new HttpAgent({ url: this.agent.url, threadId: "chat" });
    return this.resume();
  }

  describe() {
    const { messages, pendingInterrupts } = this.agent;
    const listContent = (...roles) => messages.filter((message) => roles.includes(message.role) && message.content).map((message) => message.content);
    const listValues = (name) => this.customEvents.filter((event) => event.name === name).map((event) => event.value);
    const getResult = (call) => messages.filter((message) => message.toolCallId === call.id).map((message) => message.content).join() || null;
    return {
      messages,
      texts: listContent("user", "assistant"),
      reasoning: listContent("reasoning"),
      calls: this.calls.map((call) => [call.id, JSON.parse(call.function.arguments), getResult(call)]),
      approvals: pendingInterrupts.map((interrupt) => interrupt.toolCallId),
      sources: listValues("citation").map((value) => value.url),
      provider_calls: listValues("provider_tool_call").map((value) => value.name),
    };
  }
}

let client;
for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...values] = JSON.parse(line);
  try {
    if (method === "connect") {
      client = new { ag_ui: AgUiClient, vercel_ai: VercelClient }[values[0]](values[1]);
    } else if (method === "sendAndStop") {
      client.stopText = values[1];
      await client.send(values[0]);
      client.stopText = null;
    } else {
      client.error = null;
      await client[method](...values);
    }
    const state = { ...(await client.describe()), executed: client.executed, error: client.error };
    console.log(JSON.stringify({ ...state, warnings: warnings.splice(0) }));
  } catch (error) {
    console.log(JSON.stringify({ exception: error.stack }));
  }
}
