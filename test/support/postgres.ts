// A real PostgreSQL server on loopback.
import { existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startDatabase } from './database.ts';
import { findProgram } from './programs.ts';

const DEBIAN_FOLDER = '/usr/lib/postgresql';

/** The path of postgres, or undefined after saying that `suites` are skipped. */
export function findPostgres(suites) {
  // Debian's is not on PATH. It comes first because `nobody` can run it, which may not be so inside a checkout.
  const versions = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER) : [];
  const debians = versions.map((version) => join(DEBIAN_FOLDER, version, 'bin/postgres')).findLast(existsSync);
  return debians ?? findProgram('postgres', { suites, condaPackage: 'postgresql' });
}

/** Starts a server, and gives `{ url, port, stop() }`. `settings` are the server's own. The caller must `stop()` it. */
export async function startPostgres(program = findPostgres('what needs PostgreSQL'), settings = {}) {
  if (!program) throw new Error('PostgreSQL was not found.');
  const all = { listen_addresses: '127.0.0.1', unix_socket_directories: '', fsync: 'off', ...settings };
  const server = await startDatabase(program, {
    refusesRoot: true,
    prepare(folder, run) {
      writeFileSync(join(folder, 'password'), 'hunter2', { mode: 0o644 });
      const account = ['--username=alice', '--pwfile=password', '--auth=password'];
      const initdb = join(dirname(realpathSync(program)), 'initdb');
      return run(initdb, ['--pgdata=data', '--no-sync', '--no-locale', '--encoding=UTF8', ...account]);
    },
    args: (folder, port) => [
      '-D',
      join(folder, 'data'),
      ...Object.entries({ ...all, port }).map(([name, value]) => `--${name}=${value}`),
    ],
    ready: /ready to accept connections/,
    // SIGKILL would leave its children and its shared memory behind.
    stopSignal: 'SIGQUIT',
  });
  return { ...server, url: `postgres://alice:hunter2@127.0.0.1:${server.port}/postgres` };
}
