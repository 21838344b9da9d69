// A child process inherits NODE_OPTIONS, and a forked one the command line's flags too. It may start in another folder.

/** The agent in a preload flag's value, by its package's name or by a path. */
const AGENT = /(?:^|[\\/])(?:spillway[\\/]|dist[\\/])register(?:\.c?js)?$/;
const PRELOAD_FLAG = /^(-r|--require|--import)(?:=(.*))?$/;
/** Node splits NODE_OPTIONS at spaces, but not within double quotes. */
const WORD = /(?:"(?:\\.|[^"\\])*"|[^ "])+/g;

/**
 * Makes whatever names this agent or its policy absolute, for children's sake.
 * `ownFile` is where the preload is. Returns whether a flag named the agent.
 */
export function anchorPreload(ownFile: string | undefined): boolean {
  const { env, execArgv } = process;
  const path = process.getBuiltinModule('node:path');
  if (env.SPILLWAY_POLICY?.trim()) env.SPILLWAY_POLICY = path.resolve(env.SPILLWAY_POLICY.trim());

  let named = false;
  /** The replacement for a word, if it names the agent in a way that depends on the folder. */
  function anchored(word: string, before: string | undefined): string | undefined {
    const [, inlineFlag, inlineValue] = PRELOAD_FLAG.exec(word) ?? [];
    const flag = inlineValue === undefined ? /^(?:-r|--require|--import)$/.exec(before ?? '')?.[0] : inlineFlag;
    const value = inlineValue ?? word;
    if (flag === undefined || !AGENT.test(value)) return undefined;
    // Another package may have a dist/register too.
    if (!value.includes('spillway') && path.resolve(value).replace(/\.js$/, '.cjs') !== ownFile) return undefined;
    named = true;
    if (ownFile === undefined || path.isAbsolute(value) || value.startsWith('file:')) return undefined;
    const target = flag === '--import' ? process.getBuiltinModule('node:url').pathToFileURL(ownFile).href : ownFile;
    return inlineValue === undefined ? target : `${flag}=${target}`;
  }

  for (const [at, word] of execArgv.entries()) execArgv[at] = anchored(word, execArgv[at - 1]) ?? word;
  if (env.NODE_OPTIONS) {
    let before: string | undefined;
    env.NODE_OPTIONS = env.NODE_OPTIONS.replace(WORD, (written) => {
      const word = written.replaceAll('"', '');
      const replacement = anchored(word, before);
      before = word;
      if (replacement === undefined) return written;
      return /[ "]/.test(replacement) ? `"${replacement.replace(/["\\]/g, '\\$&')}"` : replacement;
    });
  }
  return named;
}
