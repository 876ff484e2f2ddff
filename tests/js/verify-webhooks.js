// Reads a secret and requests. Prints whether the Standard Webhooks library accepts each request.
import { json } from "node:stream/consumers";
import { Webhook, WebhookVerificationError } from "standardwebhooks";

/** @typedef {{ body: string, headers: Record<string, string> }} Received */

const { secret, requests } = /** @type {{ secret: string, requests: Received[] }} */ (
  await json(process.stdin)
);

/** @param {Received} request */
function isAccepted({ body, headers }) {
  try {
    new Webhook(secret).verify(body, headers);
    return true;
  } catch (error) {
    if (error instanceof WebhookVerificationError) return false;
    throw error;
  }
}

console.log(JSON.stringify(requests.map(isAccepted)));
