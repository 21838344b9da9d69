import { targetPath } from './spelling.ts';

const PROBE_PATHS = ['/health', '/healthz', '/livez', '/readyz'];
const GRPC_PROBE_PATHS = [
  '/grpc.health.v1.Health/Check',
  '/grpc.health.v1.Health/Watch',
  '/grpc.health.v1.Health/List',
];

/** Whether a request is a health probe. Only the exact spelling counts, with or without a query. */
export function isProbe(method: string | undefined, target: string): boolean {
  if (method === 'GET' || method === 'HEAD') return PROBE_PATHS.includes(targetPath(target));
  return method === 'POST' && GRPC_PROBE_PATHS.includes(targetPath(target));
}
