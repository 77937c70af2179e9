import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { RunReader } from '../../workflows/client/run-reader.js';

/** Each run that the trail has an ending for, under a name that tells runs of other shapes apart. */
export async function saveRuns({ audit, config }, folder) {
  for (const { data } of await audit.find({ kinds: ['finished'] })) {
    const { head: _, ...view } = await new RunReader(audit).view(data);
    const { request, plan, state, steps, problems } = view;
    const shape = [plan?.steps.map(({ action }) => action), steps.map(({ status }) => status), problems[0]?.title];
    const hash = createHash('sha256').update(JSON.stringify(shape)).digest('hex').slice(0, 4);
    const name = [request.runbook, config.clusters[request.cluster]?.engine ?? 'fleet', state, hash].join('-');
    const text = JSON.stringify(view)
      .replace(/[\w/-]*\/dbabot-lab-\w+/g, '/srv/dbabot')
      .replaceAll(process.cwd(), '/opt/dbabot')
      .replace(new RegExp(`\\b${hostname()}\\b`, 'g'), 'lab');
    await writeFile(join(folder, `${name}.json.gz`), gzipSync(text));
  }
}
