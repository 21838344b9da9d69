// Runs a service to put load on, in a process of its own that never outlives this one.
import { type ChildProcess, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { atExit } from './at-exit.ts';

const START_TIMEOUT_MS = 30_000;
const KEPT_OUTPUT_LENGTH = 256 * 1024;

export interface ServiceOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  /** What the service prints once it listens; the first group is its port. Default: a line `port N`. */
  readonly ready?: RegExp;
}

export interface Service {
  readonly url: string;
  readonly port: number;
  readonly pid: number;
  /** It has an IPC channel. */
  readonly child: ChildProcess;
  /** The end of what it has printed, on either stream. */
  output(): string;
  /** Waits for `pattern` in its output, and gives the first group. If that never comes, it stops the service and throws. */
  printed(pattern: RegExp): Promise<string>;
  stop(): Promise<void>;
}

/** Runs Node with `args`, and resolves once the service listens on loopback. */
export async function startService(args: readonly string[], options: ServiceOptions = {}): Promise<Service> {
  const { cwd, ready = /^port (\d+)\r?\n/m } = options;
  // The caller's own preload or policy must not change what is measured.
  const env = {
    ...process.env,
    NODE_OPTIONS: '',
    SPILLWAY_POLICY: undefined,
    SPILLWAY_MODE: undefined,
    ...options.env,
  };
  const child = spawn(process.execPath, args, { cwd, env, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  child.once(
    'exit',
    atExit(() => child.kill('SIGKILL')),
  );
  const exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
  let output = '';
  let closed = false;
  child.once('close', () => (closed = true));
  for (const stream of [child.stdout!, child.stderr!]) {
    stream.setEncoding('utf8').on('data', (text: string) => (output = (output + text).slice(-KEPT_OUTPUT_LENGTH)));
  }

  async function stop(): Promise<void> {
    child.kill('SIGKILL');
    await exited;
  }

  async function printed(pattern: RegExp): Promise<string> {
    const untilMs = performance.now() + START_TIMEOUT_MS;
    while (!pattern.test(output) && !closed && performance.now() < untilMs) await sleep(1);
    const found = pattern.exec(output)?.[1];
    if (found !== undefined) return found;
    await stop();
    throw new Error(`The service did not start: node ${args.join(' ')}\n${output}`);
  }

  const port = Number(await printed(ready));
  return { url: `http://127.0.0.1:${port}`, port, pid: child.pid!, child, output: () => output, printed, stop };
}
