import * as evenkeel from "@evenkeel/pulumi";
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

const region = new pulumi.Config("aws").require("region");

// A roll keeps its journal in tags on the group. Without ignoreTags, a refreshed deploy deletes them.
export const awsProvider = new aws.Provider("aws", { region, ignoreTags: { keyPrefixes: ["evenkeel:"] } });

// Pulumi does not show evenkeel the stack's aws:* settings.
export const evenkeelProvider = new evenkeel.Provider("evenkeel", { region });

// What a roll moves on a group. While one is unfinished, a refreshed deploy would put these back, and AWS
// would pick instances to terminate. To resize the group, take the sizes out of this list for one deploy.
export const movedByRolls = ["desiredCapacity", "minSize", "maxSize", "suspendedProcesses", "launchTemplate.version"];
