import type { KnownBlock } from '@slack/types';
import { describeParameters, type Runbook, type UsageError, usageOf } from '../../runbooks/registry.js';
import { code, context, header, sections, text, titled } from './blocks.js';

export const COMMANDS = {
  help: { usage: 'help [runbook]', summary: "This list, or a runbook's parameters." },
  clusters: { usage: 'clusters', summary: 'The clusters on which you have a role.' },
  status: { usage: 'status <cluster>', summary: "Each member's role and health." },
  plan: { usage: 'plan <runbook> <cluster> [name=value ...]', summary: 'What a runbook would do. It changes nothing.' },
  runs: { usage: 'runs [cluster]', summary: 'Open and recent runs.' },
  show: { usage: 'show <run>', summary: 'One run, with every statement that it sent.' },
  cancel: { usage: 'cancel <run>', summary: 'Stop a run and undo what can be undone.' },
  audit: { usage: 'audit [cluster] [before=<record>]', summary: 'Who asked for what, who decided, and how it ended.' },
};

export type CommandName = keyof typeof COMMANDS;

const typed = (usage: string): string => code(`/dba ${usage}`);

export const renderHelp = (runbooks: Runbook[]): KnownBlock[] => [
  ...titled(
    'Runbooks',
    runbooks.map(({ name, summary }) => `${typed(`${name} <cluster>`)}  ${text(summary)}`),
  ),
  ...titled(
    'Other commands',
    Object.values(COMMANDS).map(({ usage, summary }) => `${typed(usage)}  ${text(summary)}`),
  ),
  context('A runbook first posts its plan. Nothing changes until a second person approves it.'),
];

export const renderRunbookHelp = (runbook: Runbook): KnownBlock[] => [
  header(runbook.name),
  ...sections([text(runbook.summary), typed(usageOf(runbook))]),
  ...titled('Parameters', [
    ...describeParameters(runbook.params).map(({ name, description }) => `${code(`${name}=`)}  ${text(description)}`),
    `${code('reason=')}  Why, for the approver and the audit trail.`,
  ]),
  ...titled('Example', [typed(`${runbook.name} orders ${runbook.example}`)]),
];

export const renderUsageError = ({ message, usage }: UsageError): KnownBlock[] =>
  sections([
    text(message),
    `Usage: ${typed(usage || '<runbook> <cluster> [name=value ...]')}`,
    `Nothing was started. ${typed('help')} lists the commands.`,
  ]);
