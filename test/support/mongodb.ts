// A real MongoDB server on loopback.
import { MongoClient } from 'mongodb';
import { startDatabase } from './database.ts';
import { findProgram } from './programs.ts';

/** The path of mongod, or undefined after saying that `suites` are skipped. */
export function findMongodb(suites) {
  return findProgram('mongod', { suites, condaPackage: 'mongodb' });
}

/** Starts a server that accepts fail points, and gives `{ url, port, stop() }`. The caller must `stop()` it. */
export async function startMongodb(program) {
  const server = await startDatabase(program, {
    args: (folder, port) => [
      `--dbpath=${folder}`,
      '--bind_ip=127.0.0.1',
      `--port=${port}`,
      '--nounixsocket',
      '--setParameter=enableTestCommands=1',
    ],
    ready: /Waiting for connections/,
  });
  const client = new MongoClient(`mongodb://127.0.0.1:${server.port}`);
  try {
    await client.db('shop').command({ createUser: 'alice', pwd: 'hunter2', roles: [] });
  } catch (error) {
    await server.stop();
    throw error;
  } finally {
    await client.close();
  }
  return { ...server, url: `mongodb://alice:hunter2@127.0.0.1:${server.port}/shop` };
}
