import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { root } from './process.ts';

const NOT_OURS = new Set(['.git', 'node_modules', 'dist', '.tools', '.next']);

/** The project's own files under `folder`, as paths from the root. */
export function filesUnder(folder) {
  return readdirSync(join(root, folder), { withFileTypes: true })
    .filter((entry) => !NOT_OURS.has(entry.name))
    .flatMap((entry) => {
      const path = posix.join(folder, entry.name);
      return entry.isDirectory() ? filesUnder(path) : [path];
    });
}

export function read(path) {
  return readFileSync(join(root, path), 'utf8');
}
