// A small AG-UI client. Text from a user, a model or a tool is set only through `textContent`, so it is never markup.

const getElement = (id) => document.getElementById(id);
const createId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

let chat;

function createElement(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function getOrAddMessage(id, role) {
  if (!chat.messages.has(id)) chat.messages.set(id, { id, role });
  return chat.messages.get(id);
}

function applyEvent(event) {
  switch (event.type) {
    case "MESSAGES_SNAPSHOT":
      chat.messages = new Map(event.messages.map((message) => [message.id, message]));
      break;
    case "TEXT_MESSAGE_CONTENT":
    case "REASONING_MESSAGE_CONTENT": {
      const message = getOrAddMessage(event.messageId, event.type.startsWith("TEXT") ? "assistant" : "reasoning");
      message.content = (message.content ?? "") + event.delta;
      break;
    }
    case "TOOL_CALL_START": {
      const call = { id: event.toolCallId, function: { name: event.toolCallName, arguments: "" } };
      (getOrAddMessage(event.parentMessageId, "assistant").toolCalls ??= []).push(call);
      chat.streamedCalls.set(call.id, call);
      break;
    }
    case "TOOL_CALL_ARGS":
      chat.streamedCalls.get(event.toolCallId).function.arguments += event.delta;
      break;
    case "TOOL_CALL_RESULT":
      Object.assign(getOrAddMessage(event.messageId, "tool"), event);
      break;
    case "RUN_FINISHED":
      chat.interrupts = event.outcome?.interrupts ?? [];
      break;
    case "RUN_ERROR":
      chat.error = event.message;
      break;
  }
}

async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const frames = (buffer + chunk.value).split("\n\n");
    buffer = frames.pop();
    for (const frame of frames) yield JSON.parse(frame.slice("data: ".length));
  }
}

// The server has the history, so `input` holds only what is new. Without `input` the request only loads the chat.
async function sendRequest(input) {
  const current = chat;
  const controller = new AbortController();
  Object.assign(current, { controller, interrupts: [], error: "" });
  render();
  try {
    const response = await fetch("/chat", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ threadId: current.id, runId: createId(), messages: [], ...input }),
      signal: controller.signal,
    });
    if (!response.ok) throw new Error(`status ${response.status}`);
    for await (const event of readEvents(response)) {
      controller.signal.throwIfAborted();
      applyEvent(event);
      scheduleRender();
    }
  } catch (error) {
    if (!controller.signal.aborted) current.error = `The request failed (${error.message}).`;
  }
  current.controller = null;
  if (current !== chat) return;
  if (controller.signal.aborted) {
    current.messages = new Map(); // A reply that was stopped is not stored.
    return sendRequest();
  }
  render();
  await renderChatList();
}

function answerInterrupt(interrupt, approved) {
  sendRequest({ resume: [{ interruptId: interrupt.id, status: "resolved", payload: { approved } }] });
}

function renderCall(call, result) {
  const element = createElement("div", "call");
  element.append(createElement("strong", "", call.function.name), createElement("code", "", call.function.arguments));
  if (result) element.append(createElement("div", result.metadata?.isError ? "result failed" : "result", result.content));
  const interrupt = chat.interrupts.find((candidate) => candidate.toolCallId === call.id);
  if (interrupt && !chat.controller) {
    const approveButton = createElement("button", "approve primary", "Approve");
    const denyButton = createElement("button", "deny", "Deny");
    approveButton.onclick = () => answerInterrupt(interrupt, true);
    denyButton.onclick = () => answerInterrupt(interrupt, false);
    element.append(approveButton, denyButton);
  }
  return element;
}

let isRenderScheduled = false;

function scheduleRender() {
  if (isRenderScheduled) return;
  isRenderScheduled = true;
  requestAnimationFrame(() => {
    isRenderScheduled = false;
    if (chat.controller) render();
  });
}

function render() {
  const messages = [...chat.messages.values()];
  const results = new Map(messages.map((message) => [message.toolCallId, message]));
  const log = getElement("messages");
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  log.replaceChildren(
    ...messages.flatMap((message) => [
      ...(message.content && message.role !== "tool" ? [createElement("div", message.role, message.content)] : []),
      ...(message.toolCalls ?? []).map((call) => renderCall(call, results.get(call.id))),
    ]),
  );
  if (isAtEnd) log.scrollTop = log.scrollHeight;
  const last = messages.at(-1);
  const isAnswered = last?.role === "assistant" && !last.toolCalls;
  const isRunning = Boolean(chat.controller);
  getElement("send").disabled = isRunning;
  getElement("stop").hidden = !isRunning;
  getElement("continue").hidden = isRunning || !last || isAnswered || chat.interrupts.length > 0;
  getElement("regenerate").hidden = isRunning || !isAnswered;
  Object.assign(getElement("error"), { hidden: !chat.error, textContent: chat.error });
}

async function renderChatList() {
  const response = await fetch("/chats");
  if (!response.ok) return;
  const links = (await response.json()).map(({ id, title }) =>
    Object.assign(createElement("a", "", title), { href: `#${id}`, ariaCurrent: id === chat.id ? "page" : null }),
  );
  getElement("chats").replaceChildren(...links);
}

function openChat() {
  if (!location.hash) history.replaceState(null, "", `#${createId()}`);
  chat?.controller?.abort();
  chat = { id: location.hash.slice(1), messages: new Map(), streamedCalls: new Map() };
  sendRequest();
}

getElement("composer").onsubmit = (event) => {
  event.preventDefault();
  const message = { id: createId(), role: "user", content: getElement("prompt").value };
  getElement("prompt").value = "";
  chat.messages.set(message.id, message);
  sendRequest({ messages: [message] });
};
getElement("regenerate").onclick = () => {
  const messages = [...chat.messages.values()];
  const promptIndex = messages.findLastIndex((message) => message.role === "user");
  chat.messages = new Map(messages.slice(0, promptIndex + 1).map((message) => [message.id, message]));
  sendRequest({ messages: [messages[promptIndex]] });
};
getElement("continue").onclick = () => sendRequest({ resume: [] });
getElement("stop").onclick = () => chat.controller?.abort();
getElement("new-chat").onclick = () => (location.hash = createId());
addEventListener("hashchange", openChat);
openChat();
