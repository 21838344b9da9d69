// Each case runs in a process of its own, on a clock that only its work moves.
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { root, runNode } from '../support/process.ts';

const entryPoints = [join(root, 'src/platform/background-time.ts')];
const [{ text: SOURCE }] = buildSync({ entryPoints, write: false, format: 'esm' }).outputFiles;
const PRELUDE = `
  import { AsyncLocalStorage } from 'node:async_hooks';
  import { once } from 'node:events';
  import { connect, createServer } from 'node:net';
  import { setImmediate as nextTurn } from 'node:timers/promises';
  let time = 0;
  globalThis.performance = { now: () => time };
  const work = (ms) => void (time += ms);
  const { watchBackground, backgroundMs, backgroundScope } = await import(process.env.SOURCE);
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = connect(server.address().port, '127.0.0.1');
  const [socket] = await once(server, 'connection');
  /** Runs a task from a socket's event, as a request's handler is. */
  const request = (task) => new Promise((resolve) => {
    socket.once('data', () => resolve(task()));
    client.write('x');
  });`;

async function timed(script) {
  const ending = 'await nextTurn(); console.log(backgroundMs()); process.exit();';
  const env = { SOURCE: `data:text/javascript,${encodeURIComponent(SOURCE)}` };
  const run = runNode(['--input-type=module', '--eval', `${PRELUDE}\n${script}\n${ending}`], { env });
  expect(await run.exited, run.output()).toBe(0);
  return Number(run.output());
}

test('a timer from before the watch counts, with all that descends from it', async () => {
  const script = `await new Promise((resolve) => {
    setTimeout(async () => {
      work(1);
      await null;
      work(2);
      process.nextTick(() => setImmediate(() => resolve(work(4))));
    }, 1);
    watchBackground(true);
  });`;
  expect(await timed(script)).toBe(7);
});

test.each([
  ['with no other hook', ''],
  ['under an AsyncLocalStorage', 'new AsyncLocalStorage().enterWith({});'],
])('a promise chain from before the watch counts, though sockets drive it, %s', async (_name, setUp) => {
  const script = `${setUp}
    const worker = (async () => {
      await request(() => {});
      for (const ms of [1, 2, 4]) work(await request(() => ms));
    })();
    watchBackground(true);
    await worker;`;
  expect(await timed(script)).toBe(7);
});

test("a request's chain does not count, but a scope of background work inside it does", async () => {
  const script = `watchBackground(true);
    await request(async () => {
      work(100);
      await nextTurn();
      work(100);
      await backgroundScope().runInAsyncScope(async () => {
        work(1);
        await nextTurn();
        work(2);
      });
      work(100);
    });`;
  expect(await timed(script)).toBe(3);
});

test('it can be switched on and off inside callbacks, and counts only while it is on', async () => {
  const script = `for (const inside of [(task) => new Promise((resolve) => setTimeout(() => resolve(task()))), request, (task) => nextTurn().then(task)]) {
      await inside(() => watchBackground(true));
      await backgroundScope().runInAsyncScope(() => nextTurn().then(() => work(1)));
      await request(() => work(100));
      await inside(() => backgroundScope().runInAsyncScope(() => watchBackground(false)));
      await nextTurn().then(() => work(100));
    }`;
  expect(await timed(script)).toBe(3);
});
