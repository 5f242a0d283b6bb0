// The test makes these up for each run, and gives the same ones to Caddy.
export const secret = process.env.WEBHOOK_SECRET ?? "";
export const privateKey = process.env.PRIVATE_KEY ?? "";
export const endpointId = "ep_1";
