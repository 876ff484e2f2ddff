// Who did something.

/** @import { Who } from "./types.js" */

/**
 * Anyone may name a token that they issue, so the person comes first. Show it with `foreign`.
 * @param {Who | null | undefined} who
 */
export function whoText(who) {
  if (!who) return "someone unrecorded";
  const { token, name, person } = who;
  if (!person) return name ? `a sign-in link (as “${name}”)` : "a sign-in link";
  const owner = person.name ?? `token ${person.id}`;
  return name && name !== person.name && token !== person.id ? `${owner} (as “${name}”)` : owner;
}
