// Make changes to AWS Auto Scaling groups and EKS clusters really arrive, safely.
package evenkeel
