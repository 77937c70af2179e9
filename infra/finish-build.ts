/** The build's last part. A worker that loads a ready bundle starts faster and needs less memory. */
import { chmod, writeFile } from 'node:fs/promises';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { CLI, packagePath, WORKFLOW_BUNDLE, WORKFLOW_INTERCEPTORS } from './paths.js';

const { code } = await bundleWorkflowCode({
  workflowsPath: packagePath('dist', 'workflows', 'definitions', 'index.js'),
  workflowInterceptorModules: WORKFLOW_INTERCEPTORS,
  logger: new DefaultLogger('WARN'),
});
await writeFile(WORKFLOW_BUNDLE, code);
await chmod(CLI, 0o755);
