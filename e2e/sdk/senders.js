// Plays the providers. `node senders.js <sample> <origin> <age in seconds>` prints one signed request as JSON.
// Where an SDK can sign, it does. The others sign here from their documents, and the SDK's verdict on the request
// sent past the inbox shows that they do it right.
import { createHmac } from "node:crypto";
import { endpointId, privateKey, secret } from "./secrets.js";

/** @typedef {{ path: string, headers: Record<string, string>, body: string }} Sample */

const [name, origin, age] = process.argv.slice(2);
const seconds = Math.floor(Date.now() / 1000) - Number(age);
const text = "Olá, 你好 👋 <b>&</b> a/b";
const form = { "content-type": "application/x-www-form-urlencoded" };

/**
 * @param {string} content
 * @param {"hex" | "base64"} encoding
 */
const hmac = (content, encoding = "hex") => createHmac("sha256", secret).update(content).digest(encoding);

/**
 * @param {string} path
 * @param {(id: string, at: Date, body: string) => string} sign
 * @returns {Sample}
 */
function standard(path, sign) {
  const body = JSON.stringify({ type: "message.received", data: { text } });
  const signature = sign("msg_1", new Date(seconds * 1000), body);
  return { path, body, headers: { "webhook-id": "msg_1", "webhook-timestamp": `${seconds}`, "webhook-signature": signature } };
}

/**
 * @param {string} body
 * @param {Record<string, string>} [more]
 * @returns {Sample}
 */
function slack(body, more) {
  const signature = `v0=${hmac(`v0:${seconds}:${body}`)}`;
  return { path: "/slack", body, headers: { "x-slack-request-timestamp": `${seconds}`, "x-slack-signature": signature, ...more } };
}

/**
 * @param {string[]} senders
 * @returns {Sample}
 */
function meta(...senders) {
  const value = {
    messaging_product: "whatsapp",
    metadata: { phone_number_id: "200" },
    contacts: senders.map((id) => ({ profile: { name: `Zoë ${id}` }, wa_id: id })),
    messages: senders.map((from) => ({ from, id: `wamid.${from}`, timestamp: "1790000000", type: "text", text: { body: text } })),
  };
  const json = JSON.stringify({ object: "whatsapp_business_account", entry: [{ id: "100", changes: [{ value, field: "messages" }] }] });
  const body = json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return { path: "/meta", body, headers: { "x-hub-signature-256": `sha256=${hmac(body)}` } };
}

/** @type {Record<string, () => Sample | Promise<Sample>>} */
const samples = {
  async standard() {
    const signer = new (await import("standardwebhooks")).Webhook(secret);
    return standard("/standard", signer.sign.bind(signer));
  },
  async v2a() {
    const signer = new (await import("standardwebhooks")).WebhookAsymmetricSigner(privateKey);
    return standard("/v2a", signer.sign.bind(signer, endpointId));
  },
  async stripe() {
    const { webhooks } = (await import("stripe")).default;
    const payload = JSON.stringify({ id: "evt_1", object: "event", type: "invoice.paid", data: { object: { description: text } } }, null, 2);
    return { path: "/stripe", body: payload, headers: { "stripe-signature": webhooks.generateTestHeaderString({ payload, secret, timestamp: seconds }) } };
  },
  paddle() {
    const body = JSON.stringify({ event_id: "evt_1", event_type: "customer.updated", data: { id: "ctm_1", name: text } });
    return { path: "/paddle", body, headers: { "paddle-signature": `ts=${seconds};h1=${hmac(`${seconds}:${body}`)}` } };
  },
  async twilio() {
    const { getExpectedTwilioSignature } = (await import("twilio")).default;
    const path = "/twilio?b=2&a=x%20y";
    const fields = { MessageSid: "SM1", SmsStatus: "received", From: "whatsapp:+15555550111", Body: text, FromCity: "" };
    const signature = getExpectedTwilioSignature(secret, origin + path, fields);
    return { path, body: `${new URLSearchParams(fields)}`, headers: { ...form, "x-twilio-signature": signature } };
  },
  slack: () => slack(JSON.stringify({ type: "event_callback", event_id: "Ev1", team_id: "T1", event: { type: "message", channel: "C1", user: "U1", text } })),
  "slack command": () => slack(`${new URLSearchParams({ command: "/ask", text, team_id: "T1", channel_id: "C1", user_id: "U1" })}`, form),
  async github() {
    const body = JSON.stringify({ action: "opened", issue: { title: text } });
    const signature = await new (await import("@octokit/webhooks")).Webhooks({ secret }).sign(body);
    return { path: "/github", body, headers: { "x-github-event": "issues", "x-github-delivery": "d1", "x-hub-signature-256": signature } };
  },
  line() {
    const events = ["U1", "U2"].map((userId) => ({ type: "message", webhookEventId: `e${userId}`, source: { userId }, message: { text } }));
    const body = JSON.stringify({ destination: "U0", events });
    return { path: "/line", body, headers: { "x-line-signature": hmac(body, "base64") } };
  },
  meta: () => meta("11"),
  "meta batch": () => meta("22", "33"),
  telegram() {
    const body = JSON.stringify({ update_id: 1, message: { message_id: 1, date: 1790000000, chat: { id: -1009876543210, type: "supergroup" }, text } });
    return { path: "/telegram", body, headers: { "x-telegram-bot-api-secret-token": secret } };
  },
};

const sample = await samples[name]();
console.log(JSON.stringify({ ...sample, headers: { "content-type": "application/json", ...sample.headers } }));
