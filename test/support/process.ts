import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Writes `files` into a folder that lasts until the test ends. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/**
 * Runs Node in the project's root, where `spillway` resolves to the build, until the test ends.
 * `policy` is the text of a policy file, or an object.
 */
export function runNode(args, { policy, env, cwd = root } = {}) {
  const text = typeof policy === 'object' ? JSON.stringify(policy) : policy;
  const policyFile = text === undefined ? undefined : join(scratch({ 'policy.yaml': text }), 'policy.yaml');
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, SPILLWAY_POLICY: policyFile, ...env } });
  const exited = once(child, 'close').then(([code]) => code);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (part) => (output += part));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });

  /** Resolves with the match once the output has one. */
  async function printed(pattern) {
    let ended = false;
    void exited.then(() => (ended = true));
    for (;;) {
      const found = pattern.exec(output);
      if (found) return found;
      if (ended) throw new Error(`The process ended without printing ${pattern}:\n${output}`);
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
  }
  return { child, exited, policyFile, printed, output: () => output };
}

/** Starts a script that prints `port N`, under the preload unless `preload` says otherwise. */
export async function startApp(file, { preload = ['--require', 'spillway/register'], args = [], ...options } = {}) {
  const app = runNode([...preload, file, ...args], options);
  const port = Number((await app.printed(/^port (\d+)$/m))[1]);
  return { ...app, port, url: `http://127.0.0.1:${port}` };
}
