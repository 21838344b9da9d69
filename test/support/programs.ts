import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

// Tests and benchmarks run in the project's root. A benchmark bundles this file, so its own path is no guide.
const tools = resolve('.tools');
const INSTALL_MS = 10 * 60_000;

/**
 * The path of a program that tests need: the one on PATH, or else conda-forge's, installed into .tools/.
 * Failing both, it says that `suites` are skipped and returns undefined; under CI=true it throws.
 * Call it at the top of a test file: `describe.skipIf(!path)(...)`.
 */
export function findProgram(name, { suites, condaPackage = name }) {
  const prefix = join(tools, condaPackage);
  const path = onPath(name) ?? (install(condaPackage, prefix) ? join(prefix, 'bin', name) : undefined);
  if (path) return path;
  const advice = `Put it on PATH, or put micromamba there, which runs: micromamba ${installArguments(condaPackage, prefix).join(' ')}`;
  if (process.env.CI === 'true') throw new Error(`${name} is needed for ${suites}. ${advice}`);
  process.stderr.write(`Skipping ${suites}: ${name} was not found. ${advice}\n`);
  return undefined;
}

/** Debian keeps servers in /usr/sbin, which is not on a normal user's PATH. */
export function onPath(name) {
  return [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path) && statSync(path).isFile());
}

function installArguments(condaPackage, prefix) {
  return ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', condaPackage];
}

function install(condaPackage, prefix) {
  // Written last, so that half an installation is never used.
  const done = join(prefix, '.installed');
  const micromamba = onPath('micromamba');
  if (existsSync(done) || !micromamba) return existsSync(done);
  withLock(join(tools, '.lock'), () => {
    if (existsSync(done)) return;
    try {
      rmSync(prefix, { recursive: true, force: true });
      execFileSync(micromamba, installArguments(condaPackage, prefix), { stdio: 'pipe', timeout: INSTALL_MS });
      writeFileSync(done, '');
    } catch (error) {
      process.stderr.write(`micromamba could not install ${condaPackage}: ${error.message}\n`);
    }
  });
  return existsSync(done);
}

/** Test files run in processes of their own. Making a folder is atomic, so it serves as their lock. */
function withLock(lock, work) {
  mkdirSync(tools, { recursive: true });
  while (!tryLock(lock)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  try {
    work();
  } finally {
    rmSync(lock, { recursive: true, force: true });
  }
}

function tryLock(lock) {
  try {
    mkdirSync(lock);
    writeFileSync(join(lock, 'pid'), String(process.pid));
    return true;
  } catch (error) {
    if (error.code !== 'EEXIST') throw error;
    if (isAbandoned(lock)) rmSync(lock, { recursive: true, force: true });
    return false;
  }
}

/** A run that was interrupted leaves its lock behind. */
function isAbandoned(lock) {
  try {
    process.kill(Number(readFileSync(join(lock, 'pid'), 'utf8') || process.pid), 0);
    return false;
  } catch (error) {
    return (
      error.code === 'ESRCH' ||
      Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) > INSTALL_MS
    );
  }
}
