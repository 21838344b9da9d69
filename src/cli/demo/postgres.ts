// A throwaway PostgreSQL server on loopback, which never outlives this process.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { atExit } from '../load/at-exit.ts';

/** Debian and Ubuntu keep each version's programs under here, off the PATH. */
const DEBIAN_FOLDER = '/usr/lib/postgresql';
const SETTINGS = { listen_addresses: '127.0.0.1', unix_socket_directories: '', fsync: 'off' };

export interface Database {
  readonly url: string;
  stop(): Promise<void>;
}

/** The first of `folders` that has the server's programs, with links followed. */
export function findPostgres(folders: readonly string[] = usualFolders()): string {
  const initdb = folders.map((folder) => join(folder, 'initdb')).find((path) => existsSync(path));
  if (initdb) return dirname(realpathSync(initdb));
  throw new Error(
    'This demo needs PostgreSQL. Install it (apt-get install postgresql, or brew install postgresql) so that initdb ' +
      'is on the PATH, or set DATABASE_URL to a database that it may write to.',
  );
}

function usualFolders(): string[] {
  const versions = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER) : [];
  return [...(process.env.PATH ?? '').split(delimiter), ...versions.map((name) => join(DEBIAN_FOLDER, name, 'bin'))];
}

export async function startPostgres(programs: string): Promise<Database> {
  const port = await freePort();
  const password = randomUUID();
  const owner = ownerOfServer();
  const folder = mkdtempSync(join(tmpdir(), 'spillway-demo-'));
  // The server may still be writing while it quits.
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  // The C locale keeps the server's messages in English.
  const options = { cwd: folder, env: { ...process.env, LC_ALL: 'C' }, ...owner };
  let quit: (() => void) | undefined;
  atExit(() => {
    quit?.();
    remove();
  });

  if (owner) chownSync(folder, owner.uid, owner.gid);
  writeFileSync(join(folder, 'password'), password, { mode: 0o644 });
  const account = ['--username=shop', '--pwfile=password', '--auth=scram-sha-256'];
  execFileSync(join(programs, 'initdb'), ['--pgdata=data', '--no-sync', ...account], { ...options, stdio: 'pipe' });
  execFileSync(join(programs, 'postgres'), ['--single', '-F', '-D', 'data', 'postgres'], {
    ...options,
    input: 'create database shop\n',
    stdio: 'pipe',
  });

  const settings = Object.entries({ ...SETTINGS, port }).map(([name, value]) => `--${name}=${value}`);
  const server = spawn(join(programs, 'postgres'), ['-D', 'data', ...settings], {
    ...options,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  // SIGKILL would leave its children and its shared memory behind.
  quit = () => void server.kill('SIGQUIT');
  const closed = once(server, 'close');
  await new Promise<void>((resolve, reject) => {
    let output = '';
    server.stderr.on('data', function collect(part: Buffer) {
      if (!(output += String(part)).includes('ready to accept connections')) return;
      server.stderr.off('data', collect).resume();
      resolve();
    });
    closed.then(() => reject(new Error(`PostgreSQL did not start:\n${output}`)), reject);
  });
  return {
    url: `postgres://shop:${password}@127.0.0.1:${port}/shop`,
    async stop() {
      quit();
      await closed;
      remove();
    },
  };
}

/** PostgreSQL refuses to run as root. */
function ownerOfServer(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const idOfNobody = (flag: string): number => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: idOfNobody('-u'), gid: idOfNobody('-g') };
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
