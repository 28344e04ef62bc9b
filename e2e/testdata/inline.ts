// Deploys a Rollout with the generated SDK, inline through the Automation API, and prints what came of it.
import * as evenkeel from "@evenkeel/pulumi";
import * as pulumi from "@pulumi/pulumi";

async function main() {
    let version: number | string = 1;
    const stack = await pulumi.automation.LocalWorkspace.createStack({
        projectName: "inline",
        stackName: "test",
        program: async () => {
            const provider = new evenkeel.Provider("aws", {
                allowedAccountIds: ["123456789012"],
                assumeRole: { roleArn: "arn:aws:iam::123456789012:role/deploy", externalId: pulumi.secret("shibboleth") },
            });
            const rollout = new evenkeel.Rollout("web", {
                groupName: "web",
                launchTemplate: { name: "web", version },
                surge: 4,
                onFailure: "stop",
                poll: "100ms",
            }, { provider });
            const status = evenkeel.getStatusOutput({ groupNames: [rollout.groupName] }, { provider });
            return { replaced: rollout.replaced, version: rollout.runs[0].version, upToDate: status.upToDate };
        },
    });
    await stack.up();
    version = "$Latest";
    const { outputs } = await stack.up();
    console.log(JSON.stringify(Object.fromEntries(Object.entries(outputs).map(([name, output]) => [name, output.value]))));
}

main().catch(error => {
    console.error(error);
    process.exit(1);
});
