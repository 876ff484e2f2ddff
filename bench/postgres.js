// A PostgreSQL server with its default settings, near and at a distance.
import { execFileSync } from "node:child_process";
import { chownSync } from "node:fs";
import { join } from "node:path";
import { atCleanUp, scratchFolder } from "./process.js";
import { atDistance, freePort } from "./proxy.js";

export const DISTANCE_MS = 2;
/** PostgreSQL refuses to run as root. */
const NOBODY = 65534;

export async function startPostgres() {
  const [folder, port] = [scratchFolder(), await freePort()];
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, NOBODY, NOBODY);
  /** @param {string} program @param {string[]} args */
  const run = (program, ...args) => execFileSync(program, args, { ...user, cwd: folder, env: { ...process.env, PGDATA: join(folder, "data") }, stdio: "pipe" });
  run("initdb", "--no-sync", "--username=lockgate", "--auth=trust", "--encoding=UTF8", "--locale=C");
  run("pg_ctl", "start", "--log=log", "-o", `-h 127.0.0.1 -p ${port} -k ''`);
  atCleanUp(() => run("pg_ctl", "stop", "--mode=immediate"));

  const ports = { near: port, distant: await atDistance(port, DISTANCE_MS) };
  let databases = 0;
  /** The URL of a new database. @param {keyof ports} where */
  return (where) => {
    run("createdb", "--host=127.0.0.1", `--port=${port}`, "--username=lockgate", `bench${++databases}`);
    return `postgres://lockgate@127.0.0.1:${ports[where]}/bench${databases}?sslmode=disable`;
  };
}
