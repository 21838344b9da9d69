import { targetPath } from './spelling.ts';

export const PROBE_PATHS: readonly string[] = ['/health', '/healthz', '/livez', '/readyz'];
const GRPC_PROBE_PATH = '/grpc.health.v1.Health/Check';

/** Whether a request is a health probe. Only the exact spelling counts, with or without a query. */
export function isProbe(method: string | undefined, target: string): boolean {
  if (method === 'GET' || method === 'HEAD') return PROBE_PATHS.includes(targetPath(target));
  return method === 'POST' && targetPath(target) === GRPC_PROBE_PATH;
}
