export { fail as GET } from '../../../../work.mjs';
