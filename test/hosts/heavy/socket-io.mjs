import { Server } from 'socket.io';
import { app } from '../light/express-app.mjs';
import { announce } from '../work.mjs';

// It takes the server's listeners off, and calls them from one of its own.
const server = app.listen(0, '127.0.0.1', () => announce(server));
new Server(server).on('connection', (socket) => socket.on('echo', (message, reply) => reply(message)));
