// Where workers find the one of them that acts as their primary: a socket in a folder that only their user can open.
//
// A socket's file outlives its process, and replacing it would race with another worker doing the same. So each primary
// takes the next term, `NAME.1`, `NAME.2` and so on, with a hard link, which only one of them can make.
import { digest } from '../platform/digest.ts';

export interface Group {
  /** The process that all the workers descend from. */
  readonly ownerPid: number;
  /** Tells apart the groups of one owner. */
  readonly name: string;
  /** A folder to try before the temporary one. */
  readonly home?: string | undefined;
}

export interface MeetingPlace {
  /** The socket of the latest primary, who may have gone. */
  latest(): string;
  /** Where a worker listens before it claims the next term. */
  readonly ownPath: string;
  /** Where a primary leaves what the next one needs. */
  readonly statePath: string;
  /** Makes `ownPath` the successor of `gone`. Returns a test of whether it still is the latest, or nothing if it lost. */
  claim(gone: string): (() => boolean) | undefined;
}

/** A socket's path has at most 103 bytes on macOS, and names here take up to 32. */
const LONGEST_FOLDER_BYTES = 70;

/** Throws an error that names the cause if there is no folder for it. `worker` is unique in the group. */
export function meetingPlace(group: Group, worker: string): MeetingPlace {
  const fs = process.getBuiltinModule('node:fs');
  const os = process.getBuiltinModule('node:os');
  // Containers may share a folder, and have the same pids.
  const hash = digest(`${os.hostname()} ${group.name}`);
  const name = `${group.ownerPid}-${hash.slice(0, 8)}`;
  if (process.platform === 'win32') {
    // A named pipe ends with its process, and only one can listen on it.
    const pipe = `\\\\.\\pipe\\spillway-${group.ownerPid}-${hash}`;
    const statePath = `${os.tmpdir()}\\spillway-${name}`;
    return { latest: () => pipe, ownPath: pipe, statePath, claim: () => () => true };
  }

  const folder = privateFolder(group.home);
  const ownPath = `${folder}/${name}+${worker}`;
  const termOf = (path: string): number => Number(path.slice(path.lastIndexOf('.') + 1));
  function latest(): string {
    // Cleaners of temporary files remove it.
    makePrivate(folder);
    const terms = fs.readdirSync(folder).filter((file) => file.startsWith(`${name}.`));
    return `${folder}/${name}.${Math.max(0, ...terms.map(termOf))}`;
  }
  function claim(gone: string): (() => boolean) | undefined {
    const { ino } = fs.statSync(ownPath);
    try {
      fs.linkSync(ownPath, `${folder}/${name}.${termOf(gone) + 1}`);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EEXIST') return undefined;
      throw error;
    }
    const abandoned = fs.readdirSync(folder).filter((file) => !isRunning(Number.parseInt(file, 10)));
    for (const path of [ownPath, gone, ...abandoned.map((file) => `${folder}/${file}`)])
      fs.rmSync(path, { force: true });
    return () => fs.statSync(latest(), { throwIfNoEntry: false })?.ino === ino;
  }
  return { latest, ownPath, statePath: `${folder}/${name}-counts`, claim };
}

function privateFolder(home: string | undefined): string {
  const causes: string[] = [];
  for (const parent of [home ?? [], process.getBuiltinModule('node:os').tmpdir()].flat()) {
    const folder = `${parent}/spillway-${process.geteuid!()}`;
    try {
      if (Buffer.byteLength(folder) > LONGEST_FOLDER_BYTES)
        throw new Error(`${folder} is too long for a socket's path`);
      makePrivate(folder);
      return folder;
    } catch (error) {
      causes.push((error as Error).message);
    }
  }
  throw new Error(causes.join('; '));
}

function makePrivate(folder: string): void {
  const fs = process.getBuiltinModule('node:fs');
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { uid, mode } = fs.lstatSync(folder);
  if (uid !== process.geteuid!() || (mode & 0o077) !== 0) throw new Error(`${folder} is open to other users`);
  fs.accessSync(folder, fs.constants.W_OK);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}
