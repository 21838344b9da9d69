import express from 'express';
import { digest, fail, work } from '../work.mjs';

export const app = express()
  .get('/json', (request, response) => response.cookie('a', '1').cookie('b', '2').json({ query: request.query.q }))
  .get('/redirect', (request, response) => response.redirect('/json'))
  .post('/parse', express.json(), (request, response) => response.status(201).json(request.body))
  .post('/upload', async (request, response) => response.send(await digest(request)))
  .post('/echo', (request, response) => request.pipe(response))
  .get('/throw', fail)
  .get('/work/:priority', (request, response) => response.send(work()));
