import { Catalogue, type Entry } from '../../adapters/backups/catalogue.js';
import type { Verdict } from '../../adapters/backups/manifest.js';
import { describePlace, type Place } from '../../adapters/storage/store.js';
import { count, formatAge, formatDuration, formatSize, formatTime } from '../../adapters/units.js';
import { defineLookup } from '../kit/define.js';
import { param } from '../kit/parameters.js';
import { linesIn, some } from '../kit/words.js';

const DEFAULT_LIMIT = 20;

const TROUBLES = {
  incomplete: 'incomplete: it is under way, or was cut off',
  damaged: 'damaged: a file is missing, or has another size or checksum',
  unreadable: 'unreadable: its manifest is broken, or from a later release',
};

function describeProof(verdict?: Verdict): string {
  if (!verdict) return 'never verified';
  const when = `${formatAge(verdict.at)} ago`;
  return verdict.result === 'proven'
    ? `proven ${when}, in ${formatDuration(verdict.tookMs ?? 0)}`
    : `differed when it was verified ${when}`;
}

function describe({ state, at, manifest, verdict }: Entry): string {
  const when = `${formatTime(at)}, ${formatAge(at)} ago`;
  if (state !== 'complete' || !manifest) return `${when} · ${TROUBLES[state as keyof typeof TROUBLES]}`;
  const { bytes, member, method, databases } = manifest;
  const content = method === 'hook' ? 'by the backup hook' : some(databases.map(({ name }) => name));
  const traits = linesIn([
    method === 'clone' && 'a clone',
    manifest.recipients && 'encrypted',
    method !== 'hook' && describeProof(verdict),
  ]);
  return [when, 'complete', `${formatSize(bytes)} from ${member}`, content, ...traits].join(' · ');
}

export const backups = defineLookup({
  name: 'backups',
  summary: 'Its backups, the newest first.',
  params: { limit: param.integer(`How many to list. Default: ${DEFAULT_LIMIT}.`, { min: 1, max: 200 }).optional() },
  async look({ limit = DEFAULT_LIMIT }, cluster) {
    const entries = await (await Catalogue.open(cluster)).list();
    const complete = entries.filter(({ state }) => state === 'complete').length;
    return {
      title: `Backups of ${cluster.name}`,
      items: entries.slice(0, limit).map((entry) => {
        const { name, state, at, manifest, verdict: verified } = entry;
        const databases = manifest?.databases.slice(0, 100).map((database) => database.name);
        const { member, method, position, checksum, bytes, location } = manifest ?? {};
        const data = { name, state, at, member, method, position, checksum, bytes, location, databases, verified };
        return { key: name, text: describe(entry), data };
      }),
      notes: [
        `${count(complete, 'complete backup')} in ${describePlace(cluster.backups?.place as Place)}.`,
        ...(entries.length > limit
          ? [`${entries.length - limit} older ones are not listed. Raise limit= for them.`]
          : []),
        ...(complete === 0 ? [`Take one with ${cluster.slashCommand} backup ${cluster.name}.`] : []),
      ],
    };
  },
});
