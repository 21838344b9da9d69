import { digest } from '../../../../work.mjs';

export const POST = async (request) => new Response(await digest(request.body));
