import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startService } from './load.mjs';
import { cacheFolder, root } from './source.mjs';

/**
 * Starts a script (a path or file URL) that prints `port N`, and gives `{ url, port, pid, child, output(), stop() }`.
 * `agent: true`, or a `policy` object, runs it under the built preload.
 */
export async function startServer(
  file,
  { policy, agent = policy !== undefined, args = [], nodeArgs = [], ...options } = {},
) {
  const policyFile = policy && join(cacheFolder, `${randomUUID()}.json`);
  if (policyFile) writeFileSync(policyFile, JSON.stringify(policy));
  const preload = agent ? ['--require', join(root, 'dist/register.js')] : [];
  const script = file instanceof URL ? fileURLToPath(file) : file;
  const env = { SPILLWAY_POLICY: policyFile, ...options.env };
  const server = await startService([...nodeArgs, ...preload, script, ...args], { cwd: root, ...options, env });
  if (policyFile) server.child.once('exit', () => rmSync(policyFile, { force: true }));
  return { ...server, policyFile };
}

/** Gives `use` a running server, and stops it afterwards. */
export async function withServer(file, options, use) {
  const server = await startServer(file, options);
  try {
    return await use(server);
  } finally {
    await server.stop();
  }
}

/** What a server measures of itself, if its script answers the message `usage`. */
export async function usageOf({ child }) {
  child.send('usage');
  return (await once(child, 'message', { signal: AbortSignal.timeout(30_000) }))[0];
}
