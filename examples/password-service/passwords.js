import { pbkdf2Sync, randomBytes, randomInt } from 'node:crypto';

const ALPHABET = 'abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789!#%+-=?@';
const LENGTH = 20;
// A few milliseconds of CPU, on the event loop. Storing a real password takes far more rounds.
const HASH_ROUNDS = 8000;

/** A new password, with the salted hash that a user database would keep. */
export function generatePassword() {
  const password = Array.from({ length: LENGTH }, () => ALPHABET[randomInt(ALPHABET.length)]).join('');
  const salt = randomBytes(16).toString('hex');
  const hash = pbkdf2Sync(password, salt, HASH_ROUNDS, 32, 'sha256').toString('hex');
  return { password, salt, hash };
}
