import { fileURLToPath } from 'node:url';

// The handlers share files with the other hosts.
export default { turbopack: { root: fileURLToPath(new URL('../../../..', import.meta.url)) } };
