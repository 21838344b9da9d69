// The same small service on each framework. None of them knows of Spillway.
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { startServer } from '../../bench/support/server.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export const INSTALL_COMMAND = 'node test/hosts/install.mjs';
export const NEXT_ENV = { NEXT_TELEMETRY_DISABLED: '1', NO_COLOR: '1' };
const ZONE = here('heavy/node_modules/zone.js/bundles/zone-node.umd.js');

// The last thing that the install makes.
export const installed = existsSync(here('heavy/next/.next/BUILD_ID'));

export const HOSTS = [
  { name: 'Express', file: 'light/express.mjs', installed: true },
  { name: 'Fastify', file: 'light/fastify.mjs', installed: true },
  { name: 'ws', file: 'light/ws.mjs', installed: true, webSockets: true },
  { name: 'cluster', file: 'light/cluster.mjs', installed: true },
  { name: 'Koa', file: 'heavy/koa.mjs', installed },
  { name: 'Hono', file: 'heavy/hono.mjs', installed },
  { name: 'hapi', file: 'heavy/hapi.mjs', installed },
  { name: 'restify', file: 'heavy/restify.mjs', installed },
  { name: 'Connect', file: 'heavy/connect.mjs', installed },
  { name: 'Socket.IO', file: 'heavy/socket-io.mjs', installed },
  { name: 'zone.js', file: 'heavy/zone.mjs', installed },
  { name: 'zone.js first', file: 'heavy/zone.mjs', installed, nodeArgs: ['--require', ZONE] },
  { name: 'NestJS', file: 'heavy/dist/nest.mjs', installed },
  {
    name: 'Next.js',
    file: 'heavy/node_modules/next/dist/bin/next',
    installed,
    args: ['start', here('heavy/next'), '--port', '0', '--hostname', '127.0.0.1'],
    env: NEXT_ENV,
    ready: /Local: +http:\/\/127\.0\.0\.1:(\d+)[^]*Ready/,
  },
];

/** Under the preload if there is a `policy`. */
export function startHost({ file, args, nodeArgs, env, ready }, policy) {
  return startServer(here(file), { args, nodeArgs, ready, policy, env: { NODE_ENV: 'production', ...env } });
}
