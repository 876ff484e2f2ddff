// What each scope lets a token do.

/** @type {Record<string, string>} */
export const SCOPES = {
  "pipeline:execute": "Propose Actions",
  "custody:delegate": "Spend within grants",
  "agent:actions:resolve": "Sign or reject Actions",
  "pipeline:catalog": "Browse the catalog",
  "mcp:pipeline": "Connect over MCP",
  "agent:read": "Read Actions and conversations",
  "agent:write": "Start conversations",
  "wallet:approve": "Approve what is held",
  "wallet:admin": "Change wallets and grants",
  "tokens:issue": "Issue tokens",
};

/** @param {string[]} scopes */
export const scopeWords = (scopes) => scopes.map((scope) => SCOPES[scope] ?? scope).join(" · ");
