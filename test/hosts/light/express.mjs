import { announce } from '../work.mjs';
import { app } from './express-app.mjs';

const server = app.listen(0, '127.0.0.1', () => announce(server));
