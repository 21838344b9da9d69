export function printJson(value: unknown): void {
  console.log(JSON.stringify(value, null, 2));
}

/** Control characters are shown as escapes, so that text from a file or from Redis cannot drive the terminal. */
export function printLine(line: string): void {
  console.log(line.replace(/[^\P{Cc}\n]/gu, (character) => `\\x${character.charCodeAt(0).toString(16)}`));
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
