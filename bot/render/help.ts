import type { KnownBlock } from '@slack/types';
import { describeParameters } from '../../runbooks/kit/parameters.js';
import { type Lookup, type Runbook, suits } from '../../runbooks/kit/runbook.js';
import type { Registry } from '../../runbooks/registry.js';
import { type ClusterInfo, DIFF_USAGE, type UsageError, usageOf } from '../../runbooks/resolve.js';
import { FLEET_USAGE, fleetParams } from '../../workflows/fleet/resolve.js';
import { code, context, header, sections, text, titled } from './blocks.js';

export const COMMANDS = {
  help: { usage: 'help [runbook]', summary: "This list, or a runbook's parameters." },
  clusters: {
    usage: 'clusters [labels]',
    summary: 'The clusters on which you have a role, with their labels and policy.',
  },
  status: {
    usage: 'status <cluster>',
    summary: "What is wrong, why, and a button for the next step. Then each member's role.",
  },
  checkup: { usage: 'checkup <cluster>', summary: 'What is set up badly or under strain, with a button for each fix.' },
  diff: { usage: DIFF_USAGE, summary: 'The settings that differ between members or clusters.' },
  readiness: { usage: 'readiness [cluster or labels]', summary: 'Which clusters could not switch over now, and why.' },
  plan: {
    usage: 'plan <runbook> <cluster> [name=value ...]',
    summary: 'A dry run: what a runbook would do. It changes nothing.',
  },
  fleet: { usage: FLEET_USAGE, summary: 'A runbook on many clusters: a canary, then waves.' },
  runs: { usage: 'runs [cluster]', summary: 'Open and recent runs.' },
  show: { usage: 'show <run>', summary: 'One run, with every statement that it sent.' },
  cancel: { usage: 'cancel <run>', summary: 'Stop a run and undo what can be undone.' },
  pause: { usage: 'pause <run>', summary: 'Have a run wait between two steps.' },
  resume: { usage: 'resume <run>', summary: 'Let it go on.' },
  freeze: { usage: 'freeze <cluster or labels> [until=<time>] [reason=<text>]', summary: 'Let no run start.' },
  unfreeze: { usage: 'unfreeze <cluster or labels> [reason=<text>]', summary: 'End a freeze.' },
  snooze: {
    usage: 'snooze <cluster> [for=<duration>] [trouble=<name>]',
    summary: 'Have the watch keep quiet for a while, by default an hour.',
  },
  'break-glass': {
    usage: 'break-glass <runbook> <cluster> reason=<text> [name=value ...]',
    summary: 'Run alone in an emergency. It is announced, and flagged until reviewed.',
  },
  review: { usage: 'review <run> [note=<text>]', summary: "Sign off someone else's break-glass run." },
  audit: {
    usage: 'audit [export|verify] [cluster] [person=] [runbook=] [outcome=] [since=] [until=] [quarter=] [before=]',
    summary: 'Who asked for what, who decided, and how it ended.',
  },
};

export type CommandName = keyof typeof COMMANDS;

const typed = (slash: string, usage: string): string => code(`${slash} ${usage}`);

export const renderHelp = ({ runbooks, lookups }: Registry, slash: string): KnownBlock[] => [
  ...titled(
    'Runbooks',
    runbooks.map(({ name, summary }) => `${typed(slash, `${name} <cluster>`)}  ${text(summary)}`),
  ),
  ...titled(
    'Other commands',
    [...Object.values(COMMANDS), ...lookups.map(({ name, summary }) => ({ usage: `${name} <cluster>`, summary }))].map(
      ({ usage, summary }) => `${typed(slash, usage)}  ${text(summary)}`,
    ),
  ),
  context('A runbook first posts its plan. Nothing changes until it has the approvals that its cluster needs.'),
];

const describeAll = (params: Runbook['params']): string[] =>
  describeParameters(params).map(({ name, description }) => `${code(`${name}=`)}  ${text(description)}`);

export const renderCommandHelp = (name: CommandName, slash: string): KnownBlock[] => [
  header(name),
  ...sections([text(COMMANDS[name].summary), typed(slash, COMMANDS[name].usage)]),
  ...(name === 'fleet' ? titled("Parameters, beside the runbook's own", describeAll(fleetParams)) : []),
];

interface Site {
  clusters: ClusterInfo[];
  slack: { command: string };
}

/** On the cluster that was named, or else on the first that the runbook suits, and with that one's members. */
function exampleOf(runbook: Runbook | Lookup, named: string | undefined, { clusters }: Site): string {
  const suitable = clusters.filter((cluster) => suits(runbook, cluster));
  const cluster = suitable.find(({ name }) => name.toLowerCase() === named?.toLowerCase()) ?? suitable[0];
  const ofMembers = describeParameters(runbook.params).flatMap(({ name, kind }) => (kind === 'member' ? name : []));
  // The lab's db2 stands for the second member.
  const example = runbook.example.replace(/\b([\w-]+)=([a-z]+(\d))\b/g, (whole, name: string, _, place: string) =>
    cluster && ofMembers.includes(name)
      ? `${name}=${cluster.members[Number(place) - 1] ?? cluster.members.at(-1)}`
      : whole,
  );
  return `${runbook.name} ${cluster?.name ?? `<a ${runbook.engine} cluster>`} ${example}`.trim();
}

export const renderRunbookHelp = (runbook: Runbook | Lookup, cluster: string | undefined, site: Site): KnownBlock[] => [
  header(runbook.name),
  ...sections([text(runbook.summary), typed(site.slack.command, usageOf(runbook))]),
  ...titled('Parameters', [
    ...describeAll(runbook.params),
    'plan' in runbook && `${code('reason=')}  Why, for the approver and the audit trail.`,
    'plan' in runbook &&
      !runbook.urgent &&
      `${code('at=')}  When to start, in your time zone: 02:00, sat 2am, 2027-01-31 02:00, +2h or window.`,
    'plan' in runbook && `${code('--dry-run')}  Show the plan, and start nothing.`,
  ]),
  ...titled('Example', [typed(site.slack.command, exampleOf(runbook, cluster, site))]),
];

/** For a word that other tools use. With a cluster, only what suits that is offered. */
export function renderMeanings(word: string, runbooks: Runbook[], named: string | undefined, site: Site): KnownBlock[] {
  const cluster = site.clusters.find(({ name }) => name.toLowerCase() === named?.toLowerCase());
  const suitable = runbooks.filter((runbook) => cluster && suits(runbook, cluster));
  return sections([
    `For "${text(word)}" dbabot has:`,
    ...(suitable.length > 0 ? suitable : runbooks).map(
      (runbook) => `${typed(site.slack.command, exampleOf(runbook, named, site))}  ${text(runbook.summary)}`,
    ),
    `Nothing was started. ${typed(site.slack.command, `help ${word}`)} has the parameters.`,
  ]);
}

export const renderUsageError = ({ message, usage }: UsageError, slash: string): KnownBlock[] =>
  sections([
    text(message),
    `Usage: ${typed(slash, usage || '<runbook> <cluster> [name=value ...]')}`,
    `Nothing was started. ${typed(slash, 'help')} lists the commands.`,
  ]);
