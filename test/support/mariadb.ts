// A real MariaDB server on loopback.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startDatabase } from './database.ts';
import { onPath } from './programs.ts';

/** The path of mariadbd, or undefined after saying that `suites` are skipped. conda-forge has only the client. */
export function findMariadb(suites) {
  const path = onPath('mariadbd');
  if (path) return path;
  const advice = 'Put it on PATH (apt-get install mariadb-server-core).';
  if (process.env.CI === 'true') throw new Error(`mariadbd is needed for ${suites}. ${advice}`);
  process.stderr.write(`Skipping ${suites}: mariadbd was not found. ${advice}\n`);
  return undefined;
}

/** Starts a server that takes any password, and gives `{ url, port, stop() }`. The caller must `stop()` it. */
export async function startMariadb(program) {
  const server = await startDatabase(program, {
    refusesRoot: true,
    prepare(folder) {
      writeFileSync(join(folder, 'init.sql'), 'create database if not exists shop;\n', { mode: 0o644 });
    },
    args: (folder, port) => [
      '--no-defaults',
      `--datadir=${folder}`,
      `--socket=${join(folder, 'socket')}`,
      `--init-file=${join(folder, 'init.sql')}`,
      '--bind-address=127.0.0.1',
      `--port=${port}`,
      '--skip-grant-tables',
      '--innodb-log-file-size=4M',
    ],
    ready: /ready for connections/,
  });
  return { ...server, url: `mysql://alice:hunter2@127.0.0.1:${server.port}/shop` };
}
