let crypto: typeof import('node:crypto') | undefined;

/** 132 bits of the text's SHA-256, in characters that are safe anywhere. */
export function digest(text: string): string {
  crypto ??= process.getBuiltinModule('node:crypto');
  return crypto.hash('sha256', text, 'base64url').slice(0, 22);
}
