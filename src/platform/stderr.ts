import { pm2App } from './pm2.ts';
import { isMainThread } from './thread.ts';

/** Writes where the app's own errors go, and has finished when it returns. */
export function writeToStderr(text: string): void {
  const fs = process.getBuiltinModule('node:fs');
  const { pm2_env: booting, pm_err_log_path: logFile } = process.env;
  // Not `process.stderr`: on a closed pipe that emits an error event, which would end the host.
  if (!pm2App()) fs.writeSync(2, text);
  // The descriptor is the daemon's. PM2 makes the app's log by replacing the stream's `write`, once the preloads have run.
  else if (booting && logFile) fs.appendFileSync(logFile, text);
  else if (Object.hasOwn(process.stderr, 'write') || !isMainThread()) process.stderr.write(text);
  else fs.writeSync(2, text);
}
