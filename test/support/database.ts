// Runs a database server on loopback, in a folder of its own. Nothing here needs vitest, so benchmarks use it too.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from './redis.ts';

/**
 * Starts `program` with `args(folder, port)`, waits until it prints `ready`, and gives `{ port, stop() }`.
 * `prepare(folder, run)` fills the folder first. `refusesRoot` makes root run both as `nobody`.
 */
export async function startDatabase(program, { prepare, args, ready, stopSignal = 'SIGKILL', refusesRoot = false }) {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-database-'));
  const options = { cwd: folder };
  if (refusesRoot && process.getuid() === 0) {
    [options.uid, options.gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
    chownSync(folder, options.uid, options.gid);
  }
  const remove = () => rmSync(folder, { recursive: true, force: true });

  async function launch(port) {
    const child = spawn(program, args(folder, port), options);
    const exited = once(child, 'close');
    let output = '';
    const collect = (part) => ready.test(output) || (output += part);
    child.stdout.on('data', collect);
    child.stderr.on('data', collect);
    while (!ready.test(output)) {
      if (await Promise.race([exited, sleep(10)])) throw new Error(`${program} did not start:\n${output}`);
    }
    async function stop() {
      child.kill(stopSignal);
      await exited;
      remove();
    }
    return { port, stop };
  }

  try {
    await prepare?.(folder, (file, words) => promisify(execFile)(file, words, options));
    // Another test can take a free port before the server binds it.
    return await launch(await freePort()).catch(async () => launch(await freePort()));
  } catch (error) {
    remove();
    throw error;
  }
}
