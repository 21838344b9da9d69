import { INSTALL_COMMAND } from './hosts.mjs';

/** Skips the test, or fails it in CI, unless the host is installed. */
export function requireInstalled({ name, installed }, skip) {
  if (installed) return;
  const message = `${name} is not installed. Run: ${INSTALL_COMMAND}`;
  if (process.env.CI) throw new Error(message);
  console.warn(`Skipped: ${message}`);
  skip(message);
}
