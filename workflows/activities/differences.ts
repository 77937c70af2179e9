/** What has changed between the plan and a gate, in sentences. Open runs hold facts as they were written, so those stay. */

import { formatDuration, formatSize, formatTime } from '../../adapters/units.js';
import type { Check, Facts } from '../../runbooks/kit/plan.js';

/** Only that two of these differ means anything. */
const DIGEST = /^[0-9a-f]{12,64}$|^version [0-9a-f]+$/;

function show(value: unknown, name: string): string {
  if (typeof value === 'boolean') return value ? 'on' : 'off';
  const text = String(value ?? '');
  if (text === '') return 'not set';
  if (/^\d{7,}$/.test(text) && /size|capacity/i.test(name)) return formatSize(Number(text));
  if (/^[1-9]\d*$/.test(text) && /(Seconds|Ms)$/.test(name))
    return formatDuration(Number(text) * (name.endsWith('Ms') ? 1 : 1000));
  return text
    .replace(/\b(\d+) bytes/g, (_, bytes: string) => formatSize(Number(bytes)))
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => formatTime(time));
}

/** A fact that is JSON has a part for each of its values. */
function partsOf(value: unknown, path = ''): [string, unknown][] {
  if (typeof value !== 'object' || value === null) return [[path, value]];
  const isLone = Array.isArray(value) && value.length === 1;
  return Object.entries(value).flatMap(([key, inner]) => partsOf(inner, isLone ? path : `${path} ${key}`.trim()));
}

const parsed = (fact?: string): unknown =>
  /^(\{("|\})|\[(\{|"|\]))/.test(fact ?? '') ? tryJson(fact as string) : fact;

function tryJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const inWords = (path: string): string =>
  path.replace(/(Seconds|Ms)$/, '').replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

function describe(name: string, planned?: string, now?: string): string {
  if ([planned, now].every((fact) => DIGEST.test(fact ?? '')))
    return 'It is no longer the one that the plan was made for.';
  if ([planned, now].every((fact) => fact === 'yes' || fact === 'no'))
    return now === 'yes' ? 'That was not so in the plan, and is now.' : 'That was so in the plan, and is no longer.';
  const [before, after] = [planned, now].map((fact) => new Map(partsOf(parsed(fact)))) as [
    Map<string, unknown>,
    Map<string, unknown>,
  ];
  const sentences = [...new Set([...before.keys(), ...after.keys()])].flatMap((path) => {
    const [was, is] = [before, after].map((parts) => show(parts.get(path), path || name));
    return was === is ? [] : `${path ? `Its ${inWords(path)}` : 'It'} was ${was} in the plan, and is ${is} now.`;
  });
  // Two sizes can round to the same words.
  return sentences.join(' ') || `It was ${planned} in the plan, and is ${now} now.`;
}

export function compareFacts(planned: Facts, now: Facts): Check[] {
  return [...new Set([...Object.keys(planned), ...Object.keys(now)])]
    .filter((name) => planned[name] !== now[name])
    .map((name) => ({
      title: name,
      status: 'fail',
      problem: `Changed: ${name.replace(/^(\S+): (.+)/, '$2 on $1').replace(/^\p{Lu}(?=\p{Ll}+( |$))/u, (first) => first.toLowerCase())}`,
      detail: describe(name, planned[name], now[name]),
      expected: `${planned[name] ?? 'nothing'}, as in the plan`,
      seen: now[name] ?? 'nothing',
    }));
}
