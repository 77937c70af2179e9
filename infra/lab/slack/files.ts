import express, { Router } from 'express';
import type { Workspace } from './workspace.js';

/** Where the bytes of an upload go, raw or as a form, and where the page fetches them. */
export function fileRoutes({ uploads }: Workspace): Router {
  return Router()
    .post('/files/:id', express.raw({ type: () => true, limit: '100mb' }), async (request, response) => {
      const upload = uploads.get(request.params.id);
      const content = await bytesOf(request.body, request.get('content-type') ?? '');
      if (upload?.length !== content.length) return void response.sendStatus(400);
      upload.content = content;
      response.send(`OK - ${content.length}`);
    })
    .get('/files/:id', (request, response) => {
      const upload = uploads.get(request.params.id);
      if (upload?.content) response.attachment(upload.name).send(upload.content);
      else response.sendStatus(404);
    });
}

async function bytesOf(body: Buffer, type: string): Promise<Buffer> {
  if (!type.startsWith('multipart/')) return body;
  const form = await new Response(new Uint8Array(body), { headers: { 'content-type': type } }).formData();
  return Buffer.from(await (form.get('body') as Blob).arrayBuffer());
}
