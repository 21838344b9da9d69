// Names a database for operators. Whatever might be part of a credential is left out.

export interface Location {
  readonly host?: unknown;
  readonly port?: unknown;
  readonly database?: unknown;
  readonly socketPath?: unknown;
  readonly connectionString?: unknown;
}

const MYSQL_PORT = 3306;
const POSTGRES_PORT = 5432;
// An `@` after the host may end a password that was not escaped, so such a string does not match.
const URL_PARTS = /^[\w+]+:\/\/(?:[^/?#]*@)?(\[[^\]@]*\]|[^:/?#@]*)(?::(\d*))?(?:\/([^?#@]*))?(?:\?([^#@]*))?$/;
const PLAIN_HOST = /^[\w.:[\]-]+$/;
const PLAIN_DATABASE = /^[\w.$\u00a1-\uffff-]+$/;

/** Such as `postgres db:5432/shop`, or only `postgres` if the location cannot be read with certainty. */
export function databaseName(dialect: string, given: Location): string {
  const system = dialect === 'postgresql' ? 'postgres' : dialect;
  const fromString = given.connectionString ? parse(String(given.connectionString)) : {};
  if (!fromString) return system;
  const defaults = defaultsOf(system);
  const part = (key: keyof Location): string => String(fromString[key] || given[key] || defaults[key] || '');
  const server = serverName(part('socketPath') || part('host'), part('port'));
  if (!server) return system;
  return PLAIN_DATABASE.test(part('database')) ? `${system} ${server}/${part('database')}` : `${system} ${server}`;
}

function serverName(host: string, port: string): string | undefined {
  // A socket's path can lie in a user's home folder.
  if (/^(?:[/\\]|%2f)/i.test(host)) return 'socket';
  if (!PLAIN_HOST.test(host)) return undefined;
  const address = host.includes(':') && !host.startsWith('[') ? `[${host}]` : host;
  return /^\d+$/.test(port) ? `${address}:${port}` : address;
}

/** PostgreSQL's last default for the database is the user's name, which is why it is missing here. */
function defaultsOf(system: string): Location {
  const { PGHOST, PGPORT, PGDATABASE } = process.env;
  if (system === 'postgres')
    return { host: PGHOST || 'localhost', port: PGPORT || POSTGRES_PORT, database: PGDATABASE };
  return system === 'mysql' || system === 'mariadb' ? { host: 'localhost', port: MYSQL_PORT } : {};
}

function parse(text: string): Location | undefined {
  if (text.startsWith('/')) return { host: '/', database: text.split(' ')[1] };
  if (text.startsWith('socket:')) return { host: '/', database: /[?&]db=([^&@]*)[^@]*$/.exec(text)?.[1] };
  const match = URL_PARTS.exec(text);
  if (!match) return undefined;
  const [, host, port, database, query] = match;
  const parameters = new URLSearchParams(query);
  return { host: parameters.get('host') || host, port: parameters.get('port') || port, database };
}
